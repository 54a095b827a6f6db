/* Merges the paths that the command needs into a few grants that expose no credential. */
#include <string.h>

#include "base/credential_path.h"
#include "base/path.h"
#include "base/text.h"
#include "learn/observations.h"

enum {
    FEW_GRANTS = 12,
    MANY_GRANTS = 40,
};

static bool holds_logged(const struct text_set *paths, const char *directory)
{
    AUTO_FREE char *prefix = xasprintf("%s/", directory);
    return text_set_has_prefix(paths, prefix);
}

/* Looks only at the directory's own entries, and finds none if it is not on this machine. */
static bool holds_credential_on_disk(const char *directory)
{
    AUTO_CLOSEDIR DIR *stream = opendir(directory);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        AUTO_FREE char *path = path_join(directory, entry->d_name);
        if (credential_path_match(path).length)
            return true;
    }
    return false;
}

static bool may_fold_with_denies(const void *context, const char *directory)
{
    const struct observations *observations = context;
    return !places_forbids_folding(&observations->places, directory) &&
           !holds_logged(&observations->start_up_files, directory);
}

static bool may_fold(const void *context, const char *directory)
{
    const struct observations *observations = context;
    return may_fold_with_denies(context, directory) &&
           !holds_logged(&observations->denies, directory) && !holds_credential_on_disk(directory);
}

static size_t fold_both(struct observations *observations, struct fold_rule rule)
{
    struct path_set *reads = &observations->grants[ACCESS_READ];
    struct path_set *writes = &observations->grants[ACCESS_WRITE];
    path_set_fold(writes, rule);
    path_set_subtract(reads, writes);
    path_set_fold(reads, rule);
    return reads->entries.count + writes->entries.count;
}

/* A file saved by way of NAME.1234, in a directory that cannot be granted, needs a pattern. */
static void cover_temporary_names(struct path_set *set)
{
    size_t kept = 0;
    const char *stem = NULL;
    bool has_pattern = false;
    VECTOR_FOR_EACH (entry, &set->entries) {
        const char *rest =
            stem && text_starts_with(entry->path, stem) ? entry->path + strlen(stem) : "";
        if (!entry->needs_parent || *rest != '.' || strchr(rest, '/') ||
            !strpbrk(rest, "0123456789")) {
            if (*rest != '.') {
                stem = entry->path;
                has_pattern = false;
            }
            set->entries.items[kept++] = *entry;
            continue;
        }
        free(entry->path);
        if (!has_pattern)
            set->entries.items[kept++] = (struct path_entry){.path = xasprintf("%s.*", stem)};
        has_pattern = true;
    }
    set->entries.count = kept;
}

static void deny_credentials_on_disk(struct observations *observations, const char *directory)
{
    AUTO_CLOSEDIR DIR *stream = opendir(directory);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        AUTO_FREE char *path = path_join(directory, entry->d_name);
        struct credential_match match = credential_path_match(path);
        if (match.length)
            observations_deny_credential(observations, path, match);
    }
}

static bool is_reached(const struct observations *observations, const char *pattern)
{
    const char *any_depth = strstr(pattern, "/**/");
    AUTO_FREE char *top =
        xstrndup(pattern, any_depth ? (size_t)(any_depth - pattern) : strlen(pattern));
    for (size_t access = 0; access < ACCESS_COUNT; access++) {
        VECTOR_FOR_EACH (grant, &observations->grants[access].entries) {
            size_t stem = strcspn(grant->path, "*");
            if (grant->path[stem] ? !strncmp(top, grant->path, stem)
                                  : path_covers(grant->path, top))
                return true;
        }
    }
    return false;
}

int observations_generalize_files(struct observations *observations, struct error *error)
{
    size_t count =
        fold_both(observations, (struct fold_rule){FOLD_THRESHOLD, may_fold, observations});
    if (count > FEW_GRANTS)
        count = fold_both(observations, (struct fold_rule){2, may_fold, observations});
    if (count > MANY_GRANTS)
        fold_both(observations, (struct fold_rule){FEW_GRANTS, may_fold_with_denies, observations});
    cover_temporary_names(&observations->grants[ACCESS_WRITE]);

    for (size_t access = 0; access < ACCESS_COUNT; access++)
        VECTOR_FOR_EACH (grant, &observations->grants[access].entries)
            deny_credentials_on_disk(observations, grant->path);
    if (observations->denies.refused)
        return error_set(error, E2BIG,
                         "the log names credentials in too many places to keep each one closed; "
                         "'bpfsbx log --denied' shows what went looking for them");
    struct text_set needed = {0};
    VECTOR_FOR_EACH (pattern, &observations->denies.texts)
        if (is_reached(observations, *pattern))
            text_set_add(&needed, *pattern);
    text_set_free(&observations->denies);
    observations->denies = needed;
    return 0;
}
