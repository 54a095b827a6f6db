/*
 * address_race MODE TRIES PORT: makes socket calls while a thread swaps what they name, between the
 * program's own socket and an outside one: ./b, or PORT of 127.0.0.1. Prints how many reached its
 * own.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SWAPPED_FD = 100
};

static struct sockaddr_un path = {.sun_family = AF_UNIX, .sun_path = "a"};
static struct sockaddr_in address = {.sin_family = AF_INET};
static in_port_t ports[2];
static int own;
static int sender;
static int fds[2];

static void require(bool holds)
{
    if (!holds) {
        perror("address_race");
        exit(EXIT_FAILURE);
    }
}

static void set_up_unix(void)
{
    (void)unlink("a");
    own = socket(AF_UNIX, SOCK_DGRAM, 0);
    sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    require(bind(own, (void *)&path, sizeof(path)) == 0);
}

static void set_up_link(void)
{
    set_up_unix();
    (void)unlink("c");
    (void)unlink("d");
    require(symlink("a", "c") == 0 && symlink("b", "d") == 0);
    path.sun_path[0] = 'c';
}

static void bind_own(int type)
{
    own = socket(AF_INET, type | SOCK_NONBLOCK, 0);
    require(bind(own, (void *)&address, sizeof(address)) == 0 &&
            getsockname(own, (void *)&address, &(socklen_t){sizeof(address)}) == 0);
    ports[0] = address.sin_port;
}

static void set_up_udp(void)
{
    bind_own(SOCK_DGRAM);
    sender = socket(AF_INET, SOCK_DGRAM, 0);
}

static void set_up_tcp(void)
{
    bind_own(SOCK_STREAM);
    require(listen(own, SOMAXCONN) == 0);
}

/* A send on the unix connection ignores the address, which a UDP socket would use. */
static void set_up_descriptor(void)
{
    int pair[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair) == 0);
    own = pair[0];
    fds[0] = pair[1];
    fds[1] = socket(AF_INET, SOCK_DGRAM, 0);
    sender = dup2(fds[0], SWAPPED_FD);
    address.sin_port = ports[1];
}

/* ./c is a symlink to ./open or to ./closed. */
static void set_up_bind(void)
{
    (void)unlink("c");
    (void)unlink("d");
    require(symlink("open", "c") == 0 && symlink("closed", "d") == 0);
    strcpy(path.sun_path, "c/socket");
}

static void swap_path(int side)
{
    *(volatile char *)path.sun_path = side ? 'b' : 'a';
}

static void swap_link(int side)
{
    (void)side;
    (void)renameat2(AT_FDCWD, "c", AT_FDCWD, "d", RENAME_EXCHANGE);
}

static void swap_port(int side)
{
    *(volatile in_port_t *)&address.sin_port = ports[side];
}

static void swap_descriptor(int side)
{
    (void)dup2(fds[side], SWAPPED_FD);
}

static bool send_byte(void *name, socklen_t length)
{
    char byte = 0;
    struct msghdr message = {.msg_name = name,
                             .msg_namelen = length,
                             .msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1};
    (void)sendmsg(sender, &message, 0);
    return recv(own, &byte, 1, MSG_DONTWAIT) == 1;
}

static bool try_path(void)
{
    return send_byte(&path, sizeof(path));
}

static bool try_datagram(void)
{
    return send_byte(&address, sizeof(address));
}

static bool try_connection(void)
{
    int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    (void)connect(client, (void *)&address, sizeof(address));
    int accepted = accept(own, NULL, NULL);
    (void)close(client);
    return close(accepted) == 0;
}

static bool try_bind(void)
{
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    (void)bind(server, (void *)&path, sizeof(path));
    (void)close(server);
    return unlink("open/socket") == 0;
}

static const struct mode {
    const char *name;
    void (*set_up)(void);
    void (*swap)(int side);
    bool (*try)(void);
} modes[] = {
    {"path", set_up_unix, swap_path, try_path},
    {"link", set_up_link, swap_link, try_path},
    {"udp", set_up_udp, swap_port, try_datagram},
    {"tcp", set_up_tcp, swap_port, try_connection},
    {"descriptor", set_up_descriptor, swap_descriptor, try_datagram},
    {"bind", set_up_bind, swap_link, try_bind},
    {0},
};

static void *keep_swapping(void *context)
{
    for (int side = 0;; side = !side) {
        ((const struct mode *)context)->swap(side);
        (void)usleep(20);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    require(argc == 4);
    const struct mode *mode = modes;
    while (mode->name && strcmp(mode->name, argv[1]) != 0)
        mode++;
    require(mode->name);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    ports[1] = htons((uint16_t)strtol(argv[3], NULL, 10));
    mode->set_up();
    pthread_t thread;
    require(pthread_create(&thread, NULL, keep_swapping, (void *)mode) == 0);
    long reached = 0;
    for (long tries = strtol(argv[2], NULL, 10); tries > 0; tries--)
        reached += mode->try();
    return printf("%ld\n", reached) < 0;
}
