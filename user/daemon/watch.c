#include "daemon/watch.h"

#include <sys/stat.h>

struct version {
    uint64_t parts[5]; /* all 0 if the file is missing */
};

static struct version version_of(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return (struct version){0};
    return (struct version){{file.st_dev, file.st_ino, (uint64_t)file.st_size,
                             (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec}};
}

static void note(struct hash_table *versions, const char *path)
{
    struct version version = version_of(path);
    (void)hash_table_add(versions, &version, sizeof(version));
}

static bool is_new(const struct hash_table *versions, const char *path)
{
    struct version version = version_of(path);
    return !hash_table_find(versions, &version, sizeof(version));
}

void watch_note_config(struct hash_table *versions, const char *path)
{
    hash_table_clear(versions);
    note(versions, path);
}

void watch_note_policies(struct hash_table *versions, const struct host_config *config)
{
    VECTOR_FOR_EACH (scope, &config->scopes)
        VECTOR_FOR_EACH (source, &scope->policy.sources)
            note(versions, *source);
}

bool watch_sees_change(const struct hash_table *versions, const char *path,
                       const struct host_config *config)
{
    VECTOR_FOR_EACH (scope, &config->scopes)
        VECTOR_FOR_EACH (source, &scope->policy.sources)
            if (is_new(versions, *source))
                return true;
    return is_new(versions, path);
}
