/* One command of `exec --in` with its descendants, as the launcher keeps track of it. */
#pragma once

#include "sandbox/enter_protocol.h"
#include "sandbox/state.h"

struct job {
    struct sandbox *sandbox;
    uint32_t id; /* the log's command_id */
    char *program;

    int client;            /* -1 once it is gone */
    struct buffer to_send; /* what the client has not taken yet */
    uint64_t unsent;       /* decisions for which that had no room */
    int terminal;          /* the master, which is drained once the client is gone; or -1 */
    struct shared_terminals shared_terminals;

    int reaper;           /* its socket; -1 once it is gone */
    int reaper_handle;    /* a pidfd, or -1 */
    pid_t reaper_pid;     /* as the launcher sees it; 0 until it has spoken */
    pid_t reaper_own_pid; /* as the sandbox sees it, and so as decisions name it */

    bool is_running;      /* its end has not been logged yet */
    bool has_status;      /* the command's own process has ended */
    bool is_being_killed; /* it ends when the reaper has no descendant left */
    uint64_t deadline_ms; /* of the next step towards killing it; 0 for none */
    bool has_timed_out;
    uint64_t memory_kills; /* in the whole sandbox, before it started */
    struct exit_event end;
    char *failure; /* owns end.error */
};

/* Takes the socket. On failure the client has been told, and the job is finished. */
struct job *job_start(struct sandbox *sandbox, uint32_t id, int client);
void job_free(struct job *job);
/* Whether it can be freed. */
bool job_is_finished(const struct job *job);

/* Each serves one of its descriptors, and never blocks. */
void job_serve_client(struct job *job);
void job_serve_reaper(struct job *job);
void job_serve_terminal(struct job *job);
/* Acts on the deadline, and on a command that has ended. */
void job_tend(struct job *job);

/* Queues a message for the client. */
void job_tell(struct job *job, enum enter_message type, const struct buffer *body);
void job_tell_decision(struct job *job, const struct decision *decision);
void job_tell_warning(struct job *job, const struct warning_event *warning);
/* Logs the end, and tells the client. */
void job_end(struct job *job, const struct exit_event *end);
