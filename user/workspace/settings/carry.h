/*
 * Carries the user's settings into a sandbox. table.c decides what
 * carries over. A filter for each file format asks carry_value about every setting, and writes a
 * new file from the answers, so that nothing else of the user's file gets through.
 */
#pragma once

#include "base/buffer.h"
#include "policy/builder.h"
#include "workspace/git/files.h"

#define CARRY_CONFIG "${XDG_CONFIG_HOME:-~/.config}"

#define CARRY_DENIED "the policy denies it"

enum {
    CARRY_MAX_NAME_BYTES = 512, /* with its sections; this also bounds how deep they nest */
};

enum carry_kind {
    /* These carry over. */
    CARRY_PLAIN,
    CARRY_REGISTRY,      /* addresses between spaces */
    CARRY_REGISTRY_LIST, /* addresses between commas or bars */
    CARRY_ALIAS,         /* git's, unless it starts a program or sets an option */
    CARRY_PATTERN_FILE,  /* names a file of patterns, which becomes readable */
    /* These stay behind. */
    CARRY_SECRET,
    CARRY_PROGRAM,
    CARRY_NEEDS_KEY,
    CARRY_UNKNOWN,
};

/* Where the settings that are being checked come from. */
struct carrier {
    struct policy_builder *builder;
    const char *tool;
    const char *source;
    const char *obstacle; /* why none of them can carry over, or NULL */
};

/* False if the text is not in the format; what is in out is then discarded. */
typedef bool carry_filter(const struct carrier *carrier, const char *text, struct buffer *out);

/* One file of settings. */
struct carry_source {
    const char *tool;
    const char *path;       /* as a profile would write it */
    const char *name;       /* below the private home */
    carry_filter *filter;   /* NULL for a program, which is only named */
    const char *variable;   /* names the file in place of path, or NULL */
    const char *profile;    /* with this profile the tool looks in the kept cache, or NULL */
    const char *in_cache;   /* and the file has this name there */
    bool is_variable_final; /* with the variable set, the tool skips the project's settings */
    bool is_found_above;    /* the tool also reads it from a directory above the project */
};

/* carry.c: fills in the policy's settings, registries and home_files, and adds variables. */
int carry_settings(struct policy_builder *builder, struct error *error);

/* table.c */
extern const struct carry_source carry_sources[]; /* the last has no tool */
enum carry_kind carry_kind_of(const char *tool, const char *name);
/* Compares as the table does. The globs stand between spaces. */
bool carry_name_is_among(const char *globs, const char *name);

/* value.c */
/* Records the decision. Gives the value to write, which the policy owns, or NULL. */
const char *carry_value(const struct carrier *carrier, const char *name, const char *value);
/* Keeps a setting for `network.registries`, if that is on. Gives the record, or NULL. */
struct raw_setting *carry_note_raw(const struct carrier *carrier, const char *name,
                                   const char *value);
void carry_leave(const struct carrier *carrier, const char *name, const char *reason);
const char *carry_keep(const struct carrier *carrier, const char *name, const char *value);
/* The text less each address's user, password and query. NULL if they cannot be told apart. */
char *carry_without_tokens(const char *text, enum carry_kind kind);

/* place.c */
bool carry_task_may_read(const struct policy_builder *builder, const char *path);
/* Whether a `deny` that is not the base's covers the path. Nothing carries over from such a file.
 */
bool carry_is_denied(struct policy_builder *builder, const char *path);
/* Lets the task read a resolved path. False if the policy denies that. */
bool carry_grant(struct policy_builder *builder, const char *path);
/* Whether the name leads to the real home, through the link for a grant or with "home: real". */
bool carry_shows_real(const struct policy_builder *builder, const char *name);
/* The file has no content yet, and is valid until the next is added. */
struct home_file *carry_add_file(struct policy_builder *builder, const char *directory,
                                 const char *name, const char *source);
/* Adds a file beside the private home, and sets the variable to its path. */
struct home_file *carry_add_named_file(struct policy_builder *builder, const char *variable);
/* Whether the policy gives the task this variable. */
bool carry_task_gets_variable(const struct policy_builder *builder, const char *name);
/* Sets a variable for the task, unless the policy already gives it one of that name. */
void carry_set_variable(struct policy_builder *builder, const char *name, const char *value);

/* lines.c, toml.c, xml.c and yaml.c */
carry_filter carry_npmrc, carry_yarnrc, carry_pip_conf, carry_assignments;
carry_filter carry_toml, carry_xml, carry_yaml;

/* git.c */
void carry_git(struct policy_builder *builder);

/* git_gaps.c: where git in the sandbox would act differently from git outside. */
/* Warns of a repository's includes from outside the workspace that git will not read as it does
 * there. */
void carry_git_check_includes(struct policy_builder *builder, const git_settings *settings);
/* Warns if the workspace uses a filter that stays behind. */
void carry_git_check_filters(struct policy_builder *builder, const git_settings *settings);
/* The command that the task gets for one of a filter's, or NULL if it gets none. */
const char *carry_git_filter_command(struct policy_builder *builder, const git_settings *settings,
                                     const struct git_setting *setting);

/* tools.c: what single tools need besides their settings. */
void carry_support_tools(struct policy_builder *builder);
