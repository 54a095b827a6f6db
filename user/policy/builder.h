/*
 * A policy while it is loaded; private to user/policy. Files and flags fill the builder first.
 * Paths are resolved afterwards, since how far a symlink is trusted depends on all that is
 * writable.
 */
#pragma once

#include "base/cleanup.h"
#include "policy/resolver.h"
#include "workspace/load.h"

/* Where a setting was written. */
struct source {
    const char *origin;
    const char *place;     /* starts an error: FILE:LINE:COLUMN, or the flag */
    const char *directory; /* where a relative path starts */
    bool is_profile;
};

/* A rule whose paths are absolute, but not yet resolved. */
struct written_rule {
    struct file_rule rule;
    char *place;
    char *text;      /* the path as the user wrote it; NULL for bpfsbx's own rules */
    bool is_folded;  /* YAML joined several lines into it */
    bool is_profile; /* its path may be missing or unsafe; the rule is then left out */
    bool is_output;  /* the daemon writes there as root */
    bool is_credential;
    size_t credential; /* whose file this is */
};

struct credential_use {
    const char *name; /* the name rule's */
    char *place;
};

struct policy_file {
    dev_t device;
    ino_t inode;
    bool is_open; /* its `extends` are being read */
};

enum protection {
    PROTECT_GIT,
    PROTECT_GIT_HOOKS,
    PROTECT_GIT_CONFIG,
    PROTECT_GIT_MODULES,
    PROTECT_GIT_HEAD,
    PROTECT_HARD_LINKS,
    PROTECT_FIRST_TOP_NAME, /* the rest are names at the workspace's top */
};

struct policy_builder {
    const struct policy_request *request;
    struct policy policy;
    struct resolver resolver;
    char *current_directory; /* NULL if it is gone */
    string_list temp_directories;
    char *kept_cache; /* set when a profile uses it */

    char *relative_restriction; /* the place of a file's first that starts at the workspace */
    VECTOR(struct written_rule) written;
    VECTOR(struct credential_use) credential_uses;
    VECTOR(struct policy_file) policy_files;
    size_t policy_file_repeats;
    uint32_t profiles_read; /* a bit for each */
    uint32_t unprotected;   /* a bit for each protection */
    size_t rule_count;
    size_t except_rule_count;
    VECTOR(uint16_t) name_ports;
    char *network_closer; /* the origin of "all" in network.deny, or NULL */

    VECTOR(struct path_pattern) writable;
    bool is_writable_sorted;
};

/* builder.c */
void builder_free(struct policy_builder *builder);
void builder_warn(struct policy_builder *builder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* A warning that a rule may not do what it says. It is kept despite skip_warnings. */
void builder_alert(struct policy_builder *builder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* A warning that a restriction is misread. It is kept despite is_quiet too. */
void builder_insist(struct policy_builder *builder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int builder_count_rule(struct policy_builder *builder, struct error *error);
struct origin origin_of(const struct source *source);
struct origin origin_of_base(void);
/* The rule is valid until the next is added. */
struct file_rule *builder_add_base(struct policy_builder *builder, uint32_t effects,
                                   const char *path, const char *name);
/* Keeps a file of bpfsbx's own, or the entries of that name in a directory, from being changed. */
void builder_protect_own(struct policy_builder *builder, const char *path, const char *name);
/* Makes each symlink that led to a restriction's path fixed, so that it keeps leading there. */
void builder_fix_links(struct policy_builder *builder, const struct resolved *resolved,
                       const struct file_rule *restriction);

/* settings.c: one value of a key or of its flag. */
struct setting {
    const char *section; /* "" at the top */
    const char *key;
    const char *flag; /* "" if there is none */
    bool is_list;
    uint32_t detail;
    int (*apply)(struct policy_builder *builder, const struct setting *setting,
                 const struct source *source, const char *text, struct error *error);
};

const struct setting *setting_of_key(const char *section, const char *key);
const struct setting *setting_of_flag(const char *flag);
int setting_apply(struct policy_builder *builder, const struct setting *setting,
                  const struct source *source, const char *text, struct error *error);
int settings_set_variable(struct policy_builder *builder, const struct source *source,
                          const char *name, const char *value, struct error *error);

/* path_syntax.c */
int path_parse_pattern(struct policy_builder *builder, const struct source *source,
                       const char *text, struct path_pattern *out, struct error *error);
/* Makes a path absolute, with no regard to patterns. */
int path_parse_literal(const struct policy_builder *builder, const char *directory,
                       const char *text, char **out, struct error *error);
/* Such as /dev/stdin or /dev/fd/3. */
bool path_names_descriptor(const char *path);
/* Appends to builder->written. */
int builder_write_path(struct policy_builder *builder, const struct source *source,
                       uint32_t effects, const char *text, struct error *error);

/* net_rules.c */
int net_rules_add(struct policy_builder *builder, const struct source *source, const char *text,
                  bool deny, struct error *error);

/* net_denials.c */
void net_denials_complete(struct policy_builder *builder);

/* reader.c */
int reader_add_file(struct policy_builder *builder, const char *path, struct error *error);
int reader_add_profile(struct policy_builder *builder, const char *name, struct error *error);

/* profile.c */
struct profile {
    const char *name;
    const char *text;
};

const struct profile *profile_find(const char *name, unsigned *number, struct error *error);
bool profile_is_used(const struct policy_builder *builder, const char *name);
/*
 * Fills in ${home}, ${VARIABLE:-~/default}, and either ${cache} or, in a host scope, ${scope-home}.
 * NULL where one of them has no value.
 */
char *profile_expand(struct policy_builder *builder, const char *text);

/* repository.c */
/* The top of the user's own repository around a resolved directory, or NULL. */
char *repository_find(struct policy_builder *builder, const char *start);
/* Refuses a default workspace that leaves in doubt where a file's restrictions start. */
int repository_check_nesting(struct policy_builder *builder, struct error *error);
/* Keeps the task from making a repository that the next run from here would find first. */
void repository_keep_top(struct policy_builder *builder);

/* workspace.c */
int workspace_choose(struct policy_builder *builder, struct error *error);
int workspace_unprotect(struct policy_builder *builder, const struct source *source,
                        const char *text, struct error *error);
bool workspace_protects(const struct policy_builder *builder, unsigned protection);
/* Restricts the path as part of a protection, if that is in force and the path is writable. */
void workspace_protect(struct policy_builder *builder, unsigned protection, uint32_t effects,
                       const char *directory, const char *path);
void workspace_protect_entries(struct policy_builder *builder, unsigned protection,
                               const char *directory);
void workspace_protect_top(struct policy_builder *builder);

/* workspace_links.c */
void workspace_protect_links(struct policy_builder *builder, unsigned protection, const char *name);

/* writable.c: the places where an earlier run may have left a symlink. */
void writable_add(struct policy_builder *builder, const char *path, const char *name,
                  bool any_depth);
/* The innermost write grant that covers the path, or NULL. */
const struct path_pattern *writable_find(struct policy_builder *builder, const char *path);
/* Refuses a loop, and a symlink that leads out of the writable or temporary tree it lies in. */
int writable_check_links(struct policy_builder *builder, const struct resolved *resolved,
                         struct error *error);
/* Keeps a symlink from taking the place of a write grant's root, where a later run would trust it.
 */
void writable_anchor(struct policy_builder *builder, const char *root);

/* base_rules.c */
void base_find_temp_directories(struct policy_builder *builder);
/* Whether the path is the root, a shared temporary directory, the home, or above one of them. */
bool base_is_too_wide(const struct policy_builder *builder, const char *path);
void base_add_environment(struct policy_builder *builder);
void base_add_system(struct policy_builder *builder);
void base_add_search_path(struct policy_builder *builder);

/* home.c */
void home_find_real(struct policy_builder *builder);
/* The variable's value if it is an absolute path and the environment is the user's own. */
const char *home_directory_variable(const struct policy_builder *builder, const char *name);
/* NULL if the user has no home to keep it in. */
const char *home_kept_cache(struct policy_builder *builder);
int home_add_private(struct policy_builder *builder, struct error *error);

int home_close_kept(struct policy_builder *builder, struct error *error);

/* home_links.c */
void home_add_link(struct policy_builder *builder, const struct file_rule *grant,
                   const char *written_path);
void home_finish_links(struct policy_builder *builder);

/* file_rules.c */
void file_rules_find_writable(struct policy_builder *builder);
int file_rules_resolve(struct policy_builder *builder, struct error *error);
int file_rules_add_log(struct policy_builder *builder, struct error *error);

/* git_grants.c */
void git_add_grants(struct policy_builder *builder);

/* git_protections.c */
int git_add_protections(struct policy_builder *builder, struct error *error);

/* carry.c */
int carry_settings(struct policy_builder *builder, struct error *error);

/* warnings.c */
void warnings_add(struct policy_builder *builder);
