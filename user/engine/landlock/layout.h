/* A policy's file rules as literal paths, which is all that Landlock and mounts can hold. */
#pragma once

#include <sys/stat.h>

#include "base/account.h"
#include "policy/model.h"

struct grant {
    char *path;
    uint32_t effects; /* enum file_effect */
};

/* Strongest first. */
enum guard_kind {
    GUARD_MASK,      /* covered by something that no one can open */
    GUARD_READ_ONLY, /* covered by a read-only view of itself */
    GUARD_PIN,       /* cannot be removed or replaced */
    GUARD_ENTRIES,   /* a directory that gains no entry beyond those with a guard */
};

struct guard {
    char *path;
    enum guard_kind kind;
    const char *protection; /* its rule's name for `unprotect`, or NULL */
    const char *origin;     /* its rule's, for the log */
};

/* Both lists are sorted so that all that lies beneath a path comes straight after it. */
struct layout {
    const struct policy *policy;
    const struct account *user; /* NULL to check the rules without searching for matches */
    VECTOR(struct grant) grants;
    VECTOR(struct guard) guards;
    string_list private_directories; /* the temporary ones, which the sandbox gets anew */
    string_list unenforceable;
    int disowned_etc; /* a mount to put on /etc, or -1 */
    bool has_absent_grants;
};

void layout_build(const struct policy *policy, const struct account *user, struct layout *out);
void layout_free(struct layout *layout);

/* What the grants at or above a path give it, and what those beneath it give. */
uint32_t layout_effects_over(const struct layout *layout, const char *path);
uint32_t layout_effects_under(const struct layout *layout, const char *path);
bool layout_has_guard(const struct layout *layout, const char *path);

/* For the two halves of the layout. */
int layout_compare_paths(const char *left, const char *right);
bool layout_is_absent(const char *path);
void layout_add_unenforceable(struct layout *layout, const struct file_rule *rule, const char *why);
/* The paths that match now. Follows no symlink, and does not look inside a match. */
void layout_find_matches(const struct path_pattern *pattern, string_list *out);
void layout_add_guards(struct layout *layout);
