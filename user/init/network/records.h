/* What the broker knows about sockets, by their inode numbers. A record ends with its socket. */
#pragma once

#include <sys/un.h>

#include "base/cleanup.h"
#include "base/socket_lookup.h"

struct socket_record {
    uint64_t inode;
    uint64_t cookie;   /* unlike an inode number, it is never used again */
    bool is_inherited; /* a command was started with it */
    bool is_own_udp;   /* the broker made it */
    bool is_bound;     /* by the broker, or it listens */
    bool is_listening;

    /* The last destination that led to the gateway, and the gateway's port; or zeroes. */
    struct endpoint asked;
    uint16_t gateway_port;
    sa_family_t asked_family; /* the socket's */

    struct sockaddr_un abstract_name;
    socklen_t abstract_length; /* 0 if it has no such name */
    int abstract_type;         /* each type of socket has names of its own */

    /* See kept.h. Each descriptor is -1 if there is none. */
    int kept;        /* a copy of the task's socket */
    int relay;       /* the other end of a stand-in */
    int real;        /* the UDP socket that a stand-in stands for */
    unsigned misses; /* the sweeps in a row that found it in no task */
};

typedef void record_visitor(struct socket_record *record, void *context);

int records_lock(void);
void records_unlock(const int *unused);
/* To the end of the block. The records_ functions below need it, and their results end with it. */
#define HOLD_RECORDS AUTO(records_unlock) const int held_records = records_lock()

/* Gives the socket's record, which is new if it had none. NULL if init is out of resources. */
struct socket_record *records_add(int socket);
/* Gives NULL if there is none. A cookie of 0 is not compared. */
struct socket_record *records_find(uint64_t inode, uint64_t cookie);
void records_visit(record_visitor *visit, void *context);
/* Forgets the sockets that have been closed. False if it could not tell which. */
bool records_prune(void);

/* These need no lock, and give 0 for what is no socket. */
uint64_t socket_inode(int socket);
uint64_t socket_cookie(int socket);
/* The value of an option at SOL_SOCKET, or -1. */
int socket_option(int socket, int name);
struct endpoint socket_local_end(int socket);
