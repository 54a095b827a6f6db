/* Recording a workspace. It follows no symlink, and copies only what an earlier scan lacks. */
#pragma once

#include "base/error.h"
#include "snapshot/packs.h"
#include "snapshot/secrets.h"

enum {
    SCAN_MAX_DEPTH = 256
};

/* What a scan after the first may copy. A task could otherwise fill the disk twice over. */
#define SCAN_LATER_BUDGET (UINT64_C(2) << 30)

/* Paths are relative to the workspace, which is "". Any of the functions may be NULL. */
struct scan_options {
    struct entry earlier;     /* the root of the earlier scan, or all zeroes */
    const pack_uses *retired; /* packs whose bytes are to be copied again; may be NULL */
    struct secrets *secrets;
    uint64_t budget;    /* past so many bytes, nothing more is copied */
    bool must_be_whole; /* else what is too deep, or past the budget, is only marked */
    int progress;       /* where to show it, if that is a terminal */
    /* Whether a file is copied if it differs from the earlier scan. By default all are. */
    bool (*is_wanted)(void *context, const char *path);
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
