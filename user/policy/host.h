/* The host configuration: scopes and their policies. Reading it needs no privilege. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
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
};

struct host_match {
    enum host_match_kind kind;
    uid_t uid;
    /* A cgroup's path ("/a/b", never the root), a unit's name with its suffix, or a user's name. */
    char *text;
};

struct host_scope {
    char *name;
    struct host_match match;
    VECTOR(struct host_match) exempt; /* never MATCH_ALL */
    bool audit;
    struct policy policy; /* home and temp are NULL, and so is workspace unless one was given */
};

struct host_config {
    char *log_path; /* absolute, or NULL */
    uint64_t log_max_bytes;
    unsigned log_keep;
    char *metrics_path; /* a Prometheus text file: absolute, or NULL */
    unsigned sandboxes_per_user;
    VECTOR(struct host_scope) scopes;
};

/* An option that `reload` gave for one scope. */
struct host_addition {
    char *scope;
    char *name;
    char *value;
};

typedef VECTOR(struct host_addition) host_additions;

/* The additions may be NULL. */
int host_config_load(const char *path, const host_additions *additions, struct host_config *out,
                     struct error *error);
void host_config_free(struct host_config *config);
