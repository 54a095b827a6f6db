/* What `learn` has gathered from logs. Its size is bounded, however long the logs are. */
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
    struct text_set log_paths; /* the logs themselves, which are never granted for writing */
    bool has_host_scope;       /* a log came from a host scope, whose policy cannot have `home` */
    bool was_enforced;         /* something was denied, so the command may have stopped early */
    uint64_t lost;

    struct text_set profiles; /* the built-in profiles to extend */
    bool used_private_cache;
    struct path_set grants[ACCESS_COUNT];
    struct text_set credentials[ACCESS_COUNT]; /* accessed, but not granted */
    struct text_set start_up_files;            /* files such as ~/.bashrc that were written */
    struct text_set denies;                    /* patterns, for credentials that a grant covers */
    struct text_set protections;               /* values for files.unprotect */

    struct text_set destinations; /* as network.allow spells them, like the next two */
    struct text_set risky_destinations;
    struct text_set resolvers;
    struct text_set looked_up; /* names in DNS queries */
    struct text_set requests;  /* "HOST METHOD PATH" */
    struct text_set bodies;    /* "HOST ITEM", where the item of `requests` is a YAML map */
    struct text_set git;       /* "HOST fetch REPOSITORY", or "HOST push REPOSITORY [REF]" */
    struct text_set inspected; /* the hosts of the last three */
    bool used_names;           /* some destination was a host name */
    struct text_set ports;     /* to listen on */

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

/* Records that the decision leads to no rule. A NULL reason means that no flag helps. */
void observations_leave_out(struct observations *observations, const struct decision *decision,
                            const char *reason);
void observations_add_file(struct observations *observations, const struct decision *decision,
                           const char *workspace);
void observations_deny_credential(struct observations *observations, const char *path,
                                  struct credential_match match);
int observations_generalize_files(struct observations *observations, struct error *error);
void observations_add_network(struct observations *observations, const struct decision *decision);
void observations_generalize_network(struct observations *observations);
/* Records a git, GraphQL or JSON request by its logged reason. False if it is none of those. */
bool observations_add_operation(struct observations *observations, const struct decision *decision,
                                const char *host, const char *method, const char *pattern);
/* Writes the items of `allow` for the inspected hosts. */
void observations_write_inspected(const struct observations *observations, struct buffer *out);
