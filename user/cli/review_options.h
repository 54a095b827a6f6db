/* The words that diff, undo and snapshots share. */
#pragma once

#include "snapshot/review.h"

enum {
    MAX_SWITCHES = 4
};

struct review_options {
    bool given[MAX_SWITCHES]; /* as the switches were listed */
    bool help;
    const char *name;  /* NULL for the latest */
    char **paths;      /* as typed; ends with NULL */
    string_list below; /* those, relative to the workspace, after review_options_open */
    char *store;
};

/* Takes [SWITCH...] [NAME] [-- PATH...], and becomes the user who called sudo, if anyone did. */
int review_options_parse(char **argv, const char *const *switches, struct review_options *out,
                         struct error *error);
int review_options_open(struct review_options *options, struct review *out, struct error *error);
void review_options_free(struct review_options *options);
