/* The daemon: host scopes, and helpers for users without root. */
#pragma once

#include "daemon/clients.h"
#include "daemon/log_file.h"
#include "host/config.h"
#include "sandbox/event_sink.h"

/* Exempt from every scope, so that the daemon can start again. Only root can make such a unit. */
#define DAEMON_UNIT "bpfsbx.service"

/* A scope that is in force. */
struct scope {
    const struct host_scope *config;
    uint64_t identity;
    __u32 index;    /* of its bit */
    __u32 partners; /* the scopes that bind its second gateway */
    time_t started;
    struct ring ring;
    struct event_sink sink;
    char *name;
    struct compiled_plan *plan;
};

struct daemon {
    char *config_path;
    const char *cli_path; /* the `bpfsbx` program, which every scope may run */
    struct host_config *config;
    host_additions additions;
    struct loaded_programs programs;
    bool has_programs;
    struct scope *scopes[MAX_SCOPES]; /* by bit */
    struct log_file log;
    struct clients clients;
    int control;
    uint64_t reloads[2];   /* failed, succeeded */
    struct buffer metrics; /* as last written */
};

/* Runs until it is told to stop, which leaves the scopes in force. */
int daemon_run(const char *config_path, const char *cli_path, struct error *error);

/* Reads the configuration and puts it in force in one step. On failure the old one stays. */
int daemon_load(struct daemon *daemon, struct error *error);
/* The same, counted and logged. `words` is a scope's name and options for it, or NULL. */
int daemon_reload(struct daemon *daemon, const string_list *words, struct error *error);
/* Takes the file, and closes the old one without losing a line. */
void daemon_switch_log(struct daemon *daemon, struct log_file log);
/* Puts the present configuration in force again if a gateway has died. */
void daemon_restart_gateways(struct daemon *daemon);
/* Forgets the scopes if `unload` has removed the programs. */
void daemon_notice_unload(struct daemon *daemon);
/* Serves one request on the control socket. */
void daemon_answer(struct daemon *daemon);
void daemon_write_metrics(struct daemon *daemon);
/* As sd_notify(3). */
void daemon_notify(const char *state);
