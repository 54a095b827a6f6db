/* Classifies the paths in a log: homes, workspaces, and shared and system directories. */
#pragma once

#include "learn/text_set.h"

enum {
    RECENT_SANDBOXES = 256
};

/* All zeroes is empty. */
struct places {
    struct text_set homes; /* as `start` events name them */
    struct text_set workspaces;
    char *own_home; /* of whoever runs `learn`, for a log that names none */
    struct sandbox_place {
        char *name;
        char *workspace;
    } recent[RECENT_SANDBOXES];
    size_t started; /* how many sandboxes were added; `recent` is a ring */
};

void places_add_sandbox(struct places *places, const char *name, const char *workspace,
                        const char *home);
void places_free(struct places *places);

/* NULL if it is not known. */
const char *places_workspace(const struct places *places, const char *sandbox);
/* The part of the path below someone's home, or NULL. */
const char *places_below_home(const struct places *places, const char *path);
/* What `~` may stand for, or NULL. */
const char *places_only_home(const struct places *places);

bool places_is_temporary(const char *path);
/* Whether the directory holds far more than one command needs, and so is never granted. */
bool places_is_too_broad(const struct places *places, const char *path);
/* Whether the directory is granted only if the command listed it, and never for the files in it. */
bool places_forbids_folding(const struct places *places, const char *path);
