/* One sandbox's decisions, as JSON lines and as a summary for a person. */
#pragma once

#include "log/decision.h"

struct logger;

struct logger_options {
    int fd; /* borrowed; -1 for no log file */
    const char *sandbox;
    bool log_allowed;
    bool audit;
};

struct start_event {
    const char *engine;
    char *const *command; /* ends with NULL */
    const char *workspace;
    const char *home; /* the user's real one, or NULL */
    uint32_t uid;
    char *const *gaps; /* where the engine holds the policy less tightly; NULL, or ends with NULL */
};

struct reload_event {
    char *const *added; /* the options given; NULL, or ends with NULL */
    const char *error;  /* why the old policy stays in force, or NULL */
};

struct logger *logger_new(const struct logger_options *options);
void logger_free(struct logger *logger);

/* From now on the value is masked wherever it appears. One under six bytes is ignored. */
void logger_add_secret(struct logger *logger, const char *value);
/* Sends all that is not yet written to another descriptor. The old one can then be closed. */
void logger_switch(struct logger *logger, int fd);

void logger_start(struct logger *logger, const struct start_event *start);
void logger_decision(struct logger *logger, const struct decision *decision);
void logger_reload(struct logger *logger, const struct reload_event *reload);
void logger_lost(struct logger *logger, uint64_t count);
/*
 * Writes what is pending without waiting for a slow reader. Returns the milliseconds after which
 * it wants to be called again, or -1 if nothing is left. Call it after each batch of events.
 */
int logger_flush(struct logger *logger);
/* Writes the last line, and reports on stderr any lines that could not be written. */
void logger_exit(struct logger *logger, int status);
/* Prints the denials on stderr, each with its remedy. Prints nothing if there were none. */
void logger_print_summary(const struct logger *logger);
