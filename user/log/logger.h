/* One sandbox's decisions, as JSON lines and as a summary for a person. */
#pragma once

#include "log/decision.h"

struct logger;

struct logger_options {
    int fd;                /* borrowed; -1 for no log file */
    const char *sandbox;   /* the sandbox's name */
    const char *container; /* the id of a container in that scope, or NULL */
    bool log_allowed;      /* log allowed decisions too */
    bool audit;
    bool is_scope; /* so logins are among its processes, and it lasts */
};

struct start_event {
    const char *engine;
    char *const *command; /* ends with NULL */
    const char *workspace;
    const char *home; /* the user's real one, or NULL */
    uint32_t uid;
    char *const *gaps; /* what the engine cannot fully enforce; NULL, or ends with NULL */
};

struct reload_event {
    char *const *added; /* the options given; NULL, or ends with NULL */
    const char *error;  /* why the old policy stays in force, or NULL */
};

/* Something that the run left behind, and that its user should act on. */
struct warning_event {
    const char *kind;
    const char *target;
    const char *message;
};

enum exit_reason {
    REASON_EXITED,
    REASON_SIGNAL,
    REASON_TIMEOUT,
    REASON_MEMORY,
    REASON_KILLED, /* by `bpfsbx kill` */
    REASON_ERROR,  /* the command did not start, or bpfsbx could not go on confining it */
};

struct exit_event {
    int status; /* bpfsbx's own */
    enum exit_reason reason;
    const char *error; /* with REASON_ERROR, else NULL */
};

/* A command of a sandbox that stays. */
struct command_start_event {
    uint32_t id;
    char *const *command; /* ends with NULL */
    const char *directory;
};

/* A connection that waits for an answer. */
struct ask_event {
    uint32_t id;
    const char *target;
    uint32_t pid; /* these four are as in struct decision */
    uint32_t uid;
    const char *comm;
    uint32_t command_id;
};

struct logger *logger_new(const struct logger_options *options);
void logger_free(struct logger *logger);

/* From now on the value is masked wherever it appears. One under six bytes is ignored. */
void logger_add_secret(struct logger *logger, const char *value);
/* Sends all that is not yet written to another descriptor. The old one can then be closed. */
void logger_switch(struct logger *logger, int fd);

void logger_start(struct logger *logger, const struct start_event *start);
void logger_command(struct logger *logger, const struct command_start_event *start);
void logger_command_end(struct logger *logger, uint32_t id, const struct exit_event *end);
void logger_decision(struct logger *logger, const struct decision *decision);
void logger_ask(struct logger *logger, const struct ask_event *ask);
void logger_reload(struct logger *logger, const struct reload_event *reload);
void logger_warning(struct logger *logger, const struct warning_event *warning);
void logger_lost(struct logger *logger, uint64_t count);
/*
 * Writes what is pending without waiting for a slow reader. Returns the milliseconds after which
 * it wants to be called again, or -1 if nothing is left. Call it after each batch of events.
 */
int logger_flush(struct logger *logger);
/* Writes the last line, and reports on stderr any lines that could not be written. */
void logger_exit(struct logger *logger, const struct exit_event *end);
/* Whether anything but a probe was denied or would have been. A lost event may have been one. */
bool logger_has_denials(const struct logger *logger);
/* Prints the denials on stderr, each with its remedy. Prints nothing if there were none. */
void logger_print_summary(const struct logger *logger);
