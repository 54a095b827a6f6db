/* Init's record of the sockets that the sandbox made. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

void owned_add_network_socket(int socket);
bool owned_has_network_socket(int socket);
/* Takes an O_PATH descriptor for the file that a bind made. */
void owned_add_socket_file(int file);
bool owned_has_socket_file(int file);
/* Records the socket's abstract name, if it has one. */
void owned_add_abstract(int socket);
/* Each type of socket has names of its own. */
bool owned_has_abstract(const struct sockaddr_un *name, socklen_t length, int type);
