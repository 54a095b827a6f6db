/* The host configuration: scopes and their policies. Reading it needs no privilege. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "bpf/shared/limits.h"
#include "host/trust.h"
#include "policy/load_request.h"
#include "policy/model.h"

enum {
    HOST_MAX_SCOPES = 32,
    HOST_MAX_EXEMPTIONS = 8,
    HOST_MAX_CGROUP_PARTS = 8,
};

enum host_match_kind {
    MATCH_ALL,
    MATCH_USER,
    MATCH_CGROUP,
    MATCH_UNIT,
    MATCH_CONTAINER,
};

/* An OCI annotation that a container must have. */
struct annotation_test {
    char *key;
    char *glob; /* '*' is any run of bytes */
};

struct host_match {
    enum host_match_kind kind;
    uid_t uid; /* only for MATCH_USER */
    /*
     * A cgroup's path ("/a/b", never the root), a unit's name with its suffix, a user's name, or
     * the annotations for a person to read.
     */
    char *text;
    VECTOR(struct annotation_test) annotations; /* only for MATCH_CONTAINER; all must match */
};

/* How much of its policy a scope has, given what tasks and other users did to its files. */
enum scope_state {
    SCOPE_WHOLE,
    SCOPE_READ_ONLY,  /* no rule allows writing */
    SCOPE_CLOSED,     /* no rule allows anything */
    SCOPE_UNREADABLE, /* closed too, since a policy that another user controls does not load */
};

struct host_scope {
    char *name;
    struct host_match match;
    VECTOR(struct host_match) exempt; /* never MATCH_ALL */
    bool audit;                       /* denials are logged and not enforced */
    char *policy_path;                /* absolute or below ~; NULL for none */
    char *workspace;                  /* as written; NULL for none */
    /*
     * home and temp are NULL, and so is workspace unless one was given. For containers it is
     * resolved on this machine and never enforced: each container has its own, from the copies.
     */
    struct policy policy;
    size_t entries[PLAN_TABLES]; /* that its plan needs; only after fit_load_config */
    enum scope_state state;
    char *fault;          /* why it is not whole */
    bool keeps_old_rules; /* a reload found it unreadable, so its last rules stay in force */
    bool loader_failed;   /* it is closed for that, and is not tried again until a reload */
};

struct host_config {
    char *directory;        /* the one that holds the file */
    file_copies copies;     /* the file itself, by the path that it was loaded from */
    char *log_path;         /* absolute, or NULL */
    uint64_t log_max_bytes; /* the size at which the log is rotated */
    unsigned log_keep;      /* how many rotated logs are kept */
    char *metrics_path;     /* a Prometheus text file: absolute, or NULL */
    unsigned sandboxes_per_user;
    VECTOR(struct host_scope) scopes;
    string_list warnings; /* those that are not about one scope */
};

/* An option that `reload` gave for one scope. */
struct host_addition {
    char *scope; /* the scope's name */
    char *name;  /* the option's, such as "--read" */
    char *value;
};

typedef VECTOR(struct host_addition) host_additions;

/* All that loading one scope's policy takes. */
struct host_policy_request {
    struct policy_request policy;
    const char *file;        /* the scope's `policy`, which is also the first flag, or NULL */
    const uid_list *trusted; /* the users whose files and symlinks count as root's, or NULL */
    bool is_in_container;    /* the loading process's root directory is a container's */
};

/* All zeroes loads the configuration as written, in this process. */
struct host_load_options {
    host_additions additions;  /* borrowed */
    const file_copies *copies; /* what to read in place of the files, or NULL */
    bool skips_policies;       /* the scopes get only their names, modes and matches */
    bool is_brief;             /* as in struct policy_request */
    /* Runs in place of host_guard_load, the only step that reads what others can write. */
    int (*load)(void *context, const struct host_policy_request *request, struct host_scope *scope,
                struct error *error);
    void *context;
};

/* The options may be NULL. */
int host_config_load(const char *path, const struct host_load_options *options,
                     struct host_config *out, struct error *error);
void host_config_free(struct host_config *config);

/* NULL if there is none. */
const struct host_scope *host_config_find_scope(const struct host_config *config, const char *name);
/* The key that writes this kind: all, user, cgroup, unit or container. */
const char *host_match_key(enum host_match_kind kind);

/* Fills in the policy, state and fault of `out`. options->load must enter the container's root. */
int host_scope_load_for_container(const struct host_config *config, const struct host_scope *scope,
                                  const struct host_load_options *options, struct host_scope *out,
                                  struct error *error);
void host_scope_free(struct host_scope *scope);
/* Takes rules away from a loaded scope. */
void host_scope_narrow(struct host_scope *scope, enum scope_state state, const char *cause);
const char *host_scope_state_name(const struct host_scope *scope);
/* A sentence on a scope that is not whole. */
char *host_scope_describe_fault(const struct host_scope *scope);
/* The configuration's own warnings, and each scope's fault. */
string_list host_config_faults(const struct host_config *config);
