/* A thread that waits in a system call for init's answer. Functions give -errno. */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>
#include <sys/uio.h>

#include "init/state.h"

/* In place of a call's result: the kernel is to run the call as the task made it. */
#define CALLER_CONTINUE LONG_MIN

struct caller {
    const struct init *sandbox;
    struct broker *broker;
    int listener;
    struct seccomp_notif call;
    pid_t thread;
    pid_t process;
    int pidfd;
    bool has_seen_signal;
};

int caller_open(struct caller *caller);
/* Whether it still waits, and so whether what was read by its id was really its own. */
bool caller_is_waiting(const struct caller *caller);
int caller_read(const struct caller *caller, uint64_t address, void *out, size_t size);
int caller_write(const struct caller *caller, uint64_t address, const void *bytes, size_t size);
/* Reads size bytes, from an offset into the pieces. */
int caller_gather(const struct caller *caller, const struct iovec *pieces, size_t count,
                  size_t offset, void *out, size_t size);
int caller_copy_fd(const struct caller *caller, int fd);
/* Records that some task is about to share its descriptor table with another process. */
void caller_note_shared_descriptors(void);
/* Whether no other task can change the caller's descriptors while it waits. */
bool caller_is_alone(const struct caller *caller);
int caller_open_directory(const struct caller *caller);
mode_t caller_umask(const struct caller *caller);
/* 0, or what its call should return because a signal has come for it. */
int caller_interruption(struct caller *caller);
/* Gives this thread the caller's name, which the network programs log. */
void caller_lend_name(const struct caller *caller);
void caller_log(const struct caller *caller, struct decision decision);
