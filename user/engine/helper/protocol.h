/* All that crosses a socket to or from bpfsbx-helper. helper/serve.c has the table of requests. */
#pragma once

#include "engine/bpf/tables.h"
#include "ipc/message.h"

#define DAEMON_DIRECTORY "/run/bpfsbx"
#define DAEMON_SOCKET DAEMON_DIRECTORY "/daemon.sock"
#define RUN_DIRECTORY_PREFIX "/tmp/bpfsbx."
#define OTHER_VERSION "the daemon is another version of bpfsbx; have root restart it"

enum helper_message {
    /* A launcher's requests. Each gets one MESSAGE_REPLY. */
    HELPER_OPEN = MESSAGE_FIRST_TYPE, /* struct open_request */
    HELPER_LIMIT,                     /* struct limit_request */
    HELPER_INSTALL,                   /* struct packed_plan */
    HELPER_LIMIT_PROCESS,             /* struct limit_values and a pidfd, in place of HELPER_OPEN */
    HELPER_ADMIT,                     /* struct admit_request */
    HELPER_FLUSH,                     /* the reply comes after the events so far */
    HELPER_END, /* the reply is a struct limit_counts, and comes after the last event */
    /* To a launcher, at any time. */
    HELPER_EVENT, /* struct event */
    HELPER_LOST,  /* uint64_t: how many events found the ring full */
    /* From the daemon, on a socket that no user can reach. It gets no reply. */
    HELPER_CLIENT, /* struct client_quota, and the client's connection */
};

enum {
    HELPER_FLUSH_ROUNDS = 64 /* of draining the ring, since another task may keep filling it */
};

struct open_request {
    char build[32]; /* pins_id(): the version in the header does not cover bpf/ */
    char name[64];
    char run_directory[64]; /* starts with RUN_DIRECTORY_PREFIX, and must not exist yet */
};

enum cgroup_limit {
    LIMIT_MEMORY,
    LIMIT_PIDS,
    LIMIT_MILLICPUS,
    LIMIT_COUNT,
};

struct limit_request {
    uint64_t kind;  /* enum cgroup_limit */
    uint64_t value; /* above 0 */
};

struct limit_values {
    uint64_t of[LIMIT_COUNT]; /* by enum cgroup_limit; 0 for none */
};

/* Each table's keys and then its values follow it. The descriptors are the anchors'. */
struct packed_plan {
    struct plan head;
    uint32_t counts[TABLE_COUNT];
};

/* The descriptors are a pidfd of the command's process, and then the files that it inherits. */
struct admit_request {
    uint8_t rights[MAX_INHERITED]; /* enum file_right, for each of those files */
};

struct limit_counts {
    uint64_t memory_kills;
    uint64_t refused_forks;
    uint64_t has_other_tmp; /* the run directory is hidden from the helper, and is still there */
};

struct client_quota {
    uint32_t sandboxes_per_user;
};

_Static_assert((int)MAX_ANCHORS <= MESSAGE_MAX_FDS && (int)MAX_INHERITED < MESSAGE_MAX_FDS,
               "each request's descriptors fit one message");

int message_send_struct(int socket, enum helper_message type, const void *body, size_t size,
                        const int *fds, size_t fd_count);
int message_send_plan(int socket, const struct compiled_plan *plan);
