/*
 * A policy while it is loaded. The files in read/ fill the builder from documents and flags, and
 * workspace/ resolves the paths afterwards, because how far a symlink can be trusted depends on
 * everything that is writable.
 */
#pragma once

#include "policy/load_request.h"
#include "policy/model.h"
#include "policy/resolver.h"

/* Where a value was written. */
struct source {
    char *origin;          /* as in struct origin */
    char *place;           /* starts an error message: FILE:LINE:COLUMN, or the flag */
    const char *directory; /* where a relative path starts */
    bool is_profile;
};

/* A file rule whose paths are absolute, but not yet resolved. */
struct written_rule {
    struct file_rule rule;
    char *place;        /* as in struct source */
    char *text;         /* the path as the user wrote it; NULL for bpfsbx's own rules */
    bool is_folded;     /* YAML joined several lines into the text */
    bool is_profile;    /* the rule is left out if its path is missing or unsafe */
    bool is_output;     /* the daemon writes to this path as root */
    bool is_credential; /* the path is a credential's file */
    size_t credential;  /* that credential's index */
};

/* A name rule's reference to a credential, which a later file may define. */
struct credential_use {
    const char *name; /* borrowed from the name rule */
    char *place;
};

/* One of the user's settings as it was written, so perhaps with a secret. */
struct raw_setting {
    const char *tool;
    char *source; /* as in struct user_setting */
    char *name;
    char *value;
    bool is_registry; /* it names registries, and carries over */
};

struct policy_file {
    dev_t device;
    ino_t inode;
    bool is_open; /* its `extends` are being read, so meeting it again is a cycle */
};

struct policy_builder {
    const struct policy_request *request;
    struct policy policy; /* the result so far */
    struct resolver resolver;
    char *current_directory;      /* NULL if it has been removed */
    string_list temp_directories; /* /tmp and the like, resolved */
    char *kept_cache;             /* set once a profile uses ${cache} */

    /* Filled while documents and flags are read. */
    VECTOR(struct written_rule) written;
    VECTOR(struct credential_use) credential_uses;
    VECTOR(struct policy_file) policy_files;
    size_t policy_file_repeats;  /* how often a file that was already read was named */
    uint32_t profiles_read;      /* a bit for each */
    size_t rule_count;           /* at most POLICY_MAX_RULES */
    size_t except_rule_count;    /* at most POLICY_MAX_EXCEPT_RULES */
    VECTOR(uint16_t) name_ports; /* the distinct ports of the name rules */
    char *deny_all_origin;       /* of "all" in network.deny, or NULL */
    char *relative_restriction;  /* the place of the first relative restriction in a file */

    VECTOR(struct raw_setting) raw_settings; /* only with `network.registries` */

    /* Private to workspace/writable.c. */
    VECTOR(struct path_pattern) writable;
    bool is_writable_sorted;
};

/* Which commands show a warning. Each level includes those before it. */
enum warning_level {
    WARN_CHECK,  /* a request without skip_warnings, such as check's */
    WARN_EXEC,   /* also exec: a rule may not do what it says */
    WARN_ALWAYS, /* even exec --quiet: a restriction is misread, or git may commit too much */
};

void builder_free(struct policy_builder *builder);
void builder_warn(struct policy_builder *builder, enum warning_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Counts one more rule, and fails past POLICY_MAX_RULES. */
int builder_count_rule(struct policy_builder *builder, struct error *error);
/* The variable's value, or NULL if the environment is not that of the user who runs the command. */
const char *builder_getenv(const struct policy_builder *builder, const char *name);

struct origin origin_of(const struct source *source);
struct origin origin_of_base(void);
/* Adds a base rule on a resolved path. The result is valid until the next rule is added. */
struct file_rule *builder_add_base(struct policy_builder *builder, uint32_t effects,
                                   const char *path, const char *name);
/* Denies writing to one of bpfsbx's own files or, with a name, to a directory's matching entries.
 */
void builder_protect_own(struct policy_builder *builder, const char *path, const char *name);
/* Adds FILE_FIXED for each symlink on the way to a restricted path, so no task can redirect it. */
void builder_fix_links(struct policy_builder *builder, const struct resolved *resolved,
                       const struct file_rule *restriction);
