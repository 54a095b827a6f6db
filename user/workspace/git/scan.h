/* The state of the search for what to protect. It is bounded, since a task may have made the files.
 */
#pragma once

#include "policy/builder.h"
#include "workspace/git/files.h"

struct git_scan {
    struct policy_builder *builder;
    struct hash_table seen;     /* "KIND PATH" for each object that has been handled */
    size_t depth;               /* of nested repositories and includes */
    size_t visits;              /* of files and directories */
    size_t bytes;               /* of text that was read or compared */
    size_t first_work;          /* the resolver's `work` when the scan began */
    bool is_cut_short;          /* a limit was passed, so the protections are incomplete */
    git_settings user_programs; /* the user's own settings that name a program */
};

/* Counts a visit. False once the scan is cut short. */
bool git_scan_may_visit(struct git_scan *scan);
/* The same, but also false if this kind of object has been seen at this path before. */
bool git_scan_is_first(struct git_scan *scan, const char *kind, const char *path);
/* Calls git_config_read, and counts the bytes. */
void git_scan_read_config(struct git_scan *scan, const char *path, git_settings *out);
/* The names of a directory's entries of one type, such as S_IFDIR. Each counts as a visit. */
string_list git_scan_list(struct git_scan *scan, const char *directory, mode_t type);
void git_scan_free(struct git_scan *scan);
