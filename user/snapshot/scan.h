/* Recording a workspace. It follows no symlink, and copies only what differs from an earlier scan.
 */
#pragma once

#include "base/error.h"
#include "snapshot/packs.h"

enum {
    SCAN_MAX_DEPTH = 256
};

enum scan_choice {
    SCAN_COPY,
    SCAN_COMPARE, /* record it only if its bytes are those of the earlier scan */
    SCAN_CLOSED,  /* do not open it */
};

/* Paths are relative to the workspace, which is "". Any of the functions may be NULL. */
struct scan_options {
    struct entry earlier;     /* the root of the earlier scan, or all zeroes */
    const pack_uses *retired; /* packs whose bytes are to be copied again; may be NULL */
    uint64_t budget;          /* past so many bytes, SCAN_COPY counts as SCAN_COMPARE */
    bool must_be_whole;       /* else what is too deep, or past the budget, is only marked */
    enum scan_choice (*choose)(void *context, const char *path, mode_t mode);
    /* Whether to read a file that seems unchanged. A write to a mapping may leave its times. */
    bool (*is_suspect)(void *context, const char *path);
    void (*on_directory)(void *context, const char *path, int fd); /* before it is listed */
    void *context;
};

struct scan_result {
    struct entry root;
    pack_uses uses;
};

/* A pack must have been begun. */
int scan_workspace(struct packs *packs, const char *workspace, const struct scan_options *options,
                   struct scan_result *out, struct error *error);
