/* The daemon. It keeps the host scopes in force, and passes users' `exec` to bpfsbx-helper. */
#pragma once

#include "daemon/clients.h"
#include "daemon/containers/containers.h"
#include "daemon/log_file.h"
#include "daemon/watch.h"
#include "host/config.h"
#include "sandbox/event_sink.h"

/* Exempt from every scope, so that the daemon can start again. Only root can make such a unit. */
#define DAEMON_UNIT "bpfsbx.service"

/* A scope that is in force. One of containers has only a log, since each of those has the rest. */
struct scope {
    const struct host_scope *config; /* points into the daemon's configuration */
    uint64_t identity;               /* a hash of its name and match, as in struct host */
    __u32 index;                     /* its bit in the kernel's masks of scopes */
    __u32 partners;                  /* the other scopes that apply to its second gateway */
    time_t started;
    bool is_announced;
    struct ring ring;           /* its events from the kernel */
    struct event_sink sink;     /* its log and its gateways */
    char *name;                 /* a copy, since the logger outlives a configuration */
    struct compiled_plan *plan; /* the installed one, whose anchors must stay open */
};

struct daemon {
    char *config_path;          /* absolute */
    const char *cli_path;       /* the `bpfsbx` program, which every scope may run */
    struct host_config *config; /* the one in force; NULL until the first load has succeeded */
    host_additions additions;   /* the rules that `bpfsbx reload NAME` has added */
    struct loaded_programs programs;
    bool has_programs;                /* false where they do not load, and after `bpfsbx unload` */
    struct scope *scopes[MAX_SCOPES]; /* by index; NULL where there is none */
    struct containers containers;
    char *fallback_cause; /* why the last good configuration is in force, or NULL */
    bool watches;         /* for changes to the configuration's files */
    struct watch watch;
    struct log_file log;
    struct clients clients;
    int hook_listener;
    int control;           /* the listener for ps, kill, reload and log */
    uint64_t reloads[2];   /* how many failed, and how many succeeded */
    struct buffer metrics; /* the text that was last written */
};

/* Runs until it is told to stop, which leaves the scopes in force. */
int daemon_run(const char *config_path, const char *cli_path, bool watches, struct error *error);

/*
 * Reads the configuration and puts it in force in one step. On failure the old one stays. A daemon
 * that has none yet falls back on the last good one.
 */
int daemon_load(struct daemon *daemon, struct error *error);
/* As daemon_load, but counted and logged. `words` is a scope's name and options for it, or NULL. */
int daemon_reload(struct daemon *daemon, const string_list *words, struct error *error);
/* Has every scope write to this file, which it takes, and closes the old one. No line is lost. */
void daemon_switch_log(struct daemon *daemon, struct log_file log);
/* Puts a configuration in force in one step. Each container, if wanted, takes a step of its own. */
int daemon_apply(struct daemon *daemon, const struct host_config *config, bool with_containers,
                 struct error *error);
/* Call each second. Restarts gateways that have died, and binds containers that run unbound. */
void daemon_tend(struct daemon *daemon);
/* Forgets the scopes if `unload` has removed the programs. */
void daemon_notice_unload(struct daemon *daemon);
/* Serves one request on the control socket. */
void daemon_answer(struct daemon *daemon);
void daemon_write_metrics(struct daemon *daemon);
/* As sd_notify(3). */
void daemon_notify(const char *state);
