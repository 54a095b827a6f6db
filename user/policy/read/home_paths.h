/* Where the user's home is, and the directories that are kept between a workspace's runs. */
#pragma once

#include "policy/builder.h"

/* In the root of KEPT_HOME, which is closed to tasks wherever a grant would reach it. */
#define SNAPSHOT_FOLDER "snapshots"

enum kept_kind {
    KEPT_HOME,  /* for "home: kept" */
    KEPT_CACHE, /* for a profile's ${cache} */
};

/* As builder_getenv, but NULL unless the value is an absolute path. */
const char *home_directory_variable(const struct policy_builder *builder, const char *name);
/* HOME, or else the account's home. It is not resolved, and may be NULL. */
const char *home_as_given(const struct policy_builder *builder);
/* Sets policy.real_home. */
void home_find_real(struct policy_builder *builder);

/* The parent of every workspace's kept directory, not resolved. NULL if the user has no home. */
char *home_kept_root(const struct policy_builder *builder, enum kept_kind kind);
/* This workspace's directory in the resolved root, or NULL likewise. */
char *home_kept_directory(struct policy_builder *builder, enum kept_kind kind);
/* The same for KEPT_CACHE. It also sets builder->kept_cache, so that the cache is granted. */
const char *home_kept_cache(struct policy_builder *builder);
