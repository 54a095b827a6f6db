/* The state that is stored with each socket of a confined task. */
#pragma once

#include "bpf/common.h"

struct socket_state {
    struct principal owner; /* the task that made the socket */
    struct address asked;   /* if redirected: the address that the task asked for */
    __u16 asked_port;       /* and the port that it asked for */
    __u16 actual_port;      /* the gateway's port, or 0 */
    __u32 recheck; /* egress must check again, since the local listener could be replaced */
};

DEFINE_MAP(sockets, BPF_MAP_TYPE_SK_STORAGE, int, struct socket_state, 0,
           BPF_F_NO_PREALLOC | BPF_F_CLONE);

static __always_inline struct socket_state *state_of(void *socket)
{
    return bpf_sk_storage_get(&sockets, socket, NULL, 0);
}

static __always_inline __u64 cgroup_id_of_socket(__u64 sock)
{
    return id_of_cgroup(READ(struct sock, sock, sk_cgrp_data.cgroup));
}

/* A socket has no record if its container was bound later, or by an earlier build. Else 0. */
static __always_inline __u64 container_at(__u64 cgroup)
{
    return LOOK_UP(plans, CONTAINER_KEY(cgroup)) ? CONTAINER_KEY(cgroup) : 0;
}

static __always_inline struct principal owner_of(void *socket)
{
    const struct socket_state *state = state_of(socket);
    if (state)
        return state->owner;
    return (struct principal){.sandbox = globals.container_slots
                                             ? container_at(cgroup_id_of_socket(address_of(socket)))
                                             : 0};
}

/* Not for internet sockets. The other kinds have a record only while there are scopes. */
static __always_inline struct principal maker_of(struct sock *sock)
{
    struct principal owner = owner_of(sock);
    if (!is_confined(&owner))
        owner.sandbox = cgroup_id_of_socket(address_of(sock));
    return owner;
}

static __always_inline struct socket_state *set_socket_owner(void *socket,
                                                             const struct principal *who)
{
    struct socket_state *state =
        bpf_sk_storage_get(&sockets, socket, NULL, BPF_SK_STORAGE_GET_F_CREATE);
    if (state && !is_confined(&state->owner))
        state->owner = *who;
    return state;
}
