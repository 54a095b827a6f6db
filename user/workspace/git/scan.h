/* The search for what git would later run; private to the git_*protections.c files. */
#pragma once

#include "policy/builder.h"
#include "workspace/git/files.h"

struct survey {
    struct policy_builder *builder;
    void *seen; /* a tsearch tree of what has been dealt with */
    size_t depth;
    size_t visits;
    size_t bytes;      /* of text that was read or compared */
    size_t first_work; /* the resolver's, when the search began */
    bool is_cut_short;
    git_settings user_programs; /* the user's own settings that name one */
};

/* Counts a step. False once the search has grown too large. */
bool survey_may_visit(struct survey *survey);
/* Counts a step too, if it is the first with this kind of object at this path. */
bool survey_is_first(struct survey *survey, const char *kind, const char *path);
void survey_read_config(struct survey *survey, const char *path, git_settings *out);
/* The names of a directory's entries of one type. */
string_list survey_list(struct survey *survey, const char *directory, mode_t type);
void survey_free(struct survey *survey);
