/* Init's copy of an address that a task gave or is to get. Functions give 0 or -errno. */
#pragma once

#include "init/network/task_socket.h"

struct peer {
    union {
        struct sockaddr any;
        union socket_address internet;
        struct sockaddr_un local;
        struct sockaddr_storage room;
    };
    socklen_t length;
    int file;        /* the socket file that was checked, to which the address now leads; or -1 */
    bool is_gateway; /* the check has replaced the address with the gateway's */
    uint16_t asked_port; /* the port before that */
};

#define PEER_INIT                                                                                  \
    {                                                                                              \
        .room = {0}, .file = -1                                                                    \
    }
#define AUTO_PEER AUTO(peer_release)

int peer_read(const struct caller *caller, uint64_t address, uint64_t length, struct peer *out);
/* As the kernel does for getsockname(2). The length's place holds the room, and gets the length. */
int peer_write(const struct caller *caller, const struct peer *peer, uint64_t address,
               uint64_t length_address);
void peer_release(struct peer *peer);

/* Fails as the kernel would if it is no address for this internet socket. */
int peer_endpoint(const struct task_socket *socket, const struct peer *peer, struct endpoint *out);
/* Keeps the address's family. */
void peer_set_endpoint(struct peer *peer, const struct endpoint *endpoint);
/* Sets it to the address that the task asked for. */
void peer_recall(struct peer *peer, const struct socket_record *record);
/* The same, but only if it is the gateway's address. Gives whether it was. */
bool peer_hide_gateway(struct peer *peer, const struct socket_record *record);
