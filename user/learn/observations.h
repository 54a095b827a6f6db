/* What `learn` has gathered from logs. Its size is bounded, whatever theirs. */
#pragma once

#include "base/buffer.h"
#include "base/credential_path.h"
#include "base/error.h"
#include "learn/path_set.h"
#include "learn/places.h"
#include "log/record.h"

enum {
    FOLD_THRESHOLD = 3
};

enum access {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_COUNT,
};

struct observations {
    const char *only_sandbox; /* NULL for all */
    struct places places;
    struct text_set log_paths;
    bool has_host_scope; /* whose policy cannot have `home` */
    bool was_enforced;   /* so the work may have stopped before it showed all its needs */
    bool lacks_files;    /* a run was on the landlock engine */
    uint64_t lost;

    struct text_set profiles;
    bool used_private_cache;
    struct path_set grants[ACCESS_COUNT];
    struct text_set credentials[ACCESS_COUNT];
    struct text_set start_up_files; /* written */
    struct text_set denies;         /* patterns, for credentials that a grant covers */
    struct text_set protections;

    struct text_set destinations; /* as network.allow spells them, like the next two */
    struct text_set risky_destinations;
    struct text_set resolvers;
    struct text_set looked_up;
    struct text_set requests; /* "HOST METHOD PATH" */
    bool used_names;
    struct text_set ports;

    struct text_set no_remedy; /* what no flag allows */
    struct text_set left_out;  /* what was not granted for another reason, with the reason */
};

struct observations *observations_new(void);
void observations_free(struct observations *observations);
/* "-" is stdin. */
int observations_read_log(struct observations *observations, const char *path, struct error *error);
/* Call once, after the last log. */
int observations_write_policy(struct observations *observations, struct buffer *out,
                              struct error *error);

/* The rest is for the files of this folder. */

/* Notes that the decision leads to no rule. A NULL reason is that no flag helps. */
void observations_leave_out(struct observations *observations, const struct decision *decision,
                            const char *reason);
void observations_add_file(struct observations *observations, const struct decision *decision,
                           const char *workspace);
void observations_deny_credential(struct observations *observations, const char *path,
                                  struct credential_match match);
int observations_generalize_files(struct observations *observations, struct error *error);
void observations_add_network(struct observations *observations, const struct decision *decision);
void observations_generalize_network(struct observations *observations);
