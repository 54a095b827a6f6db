/* Reads git's files without running git. A task may have made them, so every read is bounded. */
#pragma once

#include "base/buffer.h"
#include "policy/resolver.h"

enum {
    GIT_MAX_CONFIG_BYTES = 16 << 20,
    GIT_MAX_SETTINGS = 100000,
};

struct git_setting {
    char *key;        /* "section.name", in lower case */
    char *subsection; /* "" if there is none */
    char *value;
    char *file;    /* the one that holds it, if git_user_settings gave it; else NULL */
    bool is_bare;  /* written with no "=", which means true; the value is "" */
    bool is_local; /* git_user_settings found it in the repository's own configuration */
};

typedef VECTOR(struct git_setting) git_settings;

#define AUTO_GIT_SETTINGS __attribute__((cleanup(git_settings_free)))

/*
 * Appends what it can read. A file that is missing, or is not a regular file, adds nothing. Gives
 * the bytes read, or GIT_MAX_CONFIG_BYTES if a limit kept some settings out.
 */
size_t git_config_read(const char *path, git_settings *out);
void git_config_parse(const char *text, git_settings *out);
/* The name is "section.name" or "section.subsection.name". A NULL value makes a bare setting. */
void git_settings_add(git_settings *settings, const char *name, const char *value);
/* The reverse: the whole name of a key in a subsection, which may be "". */
char *git_setting_name(const char *key, const char *subsection);
/* The last setting of a key in this subsection, or NULL. */
const struct git_setting *git_config_find(const git_settings *settings, const char *key,
                                          const char *subsection);
/* The last value of a key outside any subsection, or NULL. */
const char *git_config_get(const git_settings *settings, const char *key);
/* Whether the setting names another file to read, perhaps on a condition. */
bool git_setting_is_include(const struct git_setting *setting);
/* NULL is false. */
bool git_is_true(const char *value);
/* Replaces a leading "~" or "~user". NULL if there is no such home. */
char *git_expand_home(const char *path, const char *home);
/* Made absolute. NULL if it is empty or too long, or starts at a home or directory that is NULL. */
char *git_literal_path(const char *value, const char *directory, const char *home);
/* Skips the ":(optional)" that a path may start with, unless it is an include's. */
const char *git_without_optional(const char *value);
void git_settings_free(git_settings *settings);

/* As file_read_at, but -ENOENT for anything other than a regular file. */
int git_read_file(const char *path, size_t limit, struct buffer *out);
/* What follows the prefix in a one-line file, or NULL. */
char *git_read_line(const char *directory, const char *name, const char *prefix);
/* Where a one-line file leads, after its prefix. The path is NULL if it is no such file. */
struct resolved git_follow_pointer(struct resolver *resolver, const char *directory,
                                   const char *name, const char *prefix);
/* Where core.worktree leads, as in a submodule. The path is NULL if it is not set. */
struct resolved git_configured_worktree(struct resolver *resolver, const char *gitdir);
/* Whether gitdir lies in the `worktrees` of the common directory, and points back to the top. */
bool git_is_linked_worktree(struct resolver *resolver, const char *top, const char *gitdir,
                            const char *common);
/* A worktree's git directory. The path is NULL if .git is neither a directory nor a pointer. */
struct resolved git_find_gitdir(struct resolver *resolver, const char *top);
