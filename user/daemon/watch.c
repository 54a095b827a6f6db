#include "daemon/watch.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"

enum {
    RETRY_MS = 60 * 1000
};

static struct file_version version_of(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return (struct file_version){0};
    return (struct file_version){{file.st_dev, file.st_ino, (uint64_t)file.st_size,
                                  (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec}};
}

static void add_path(struct watch *watch, const char *path)
{
    if (hash_table_add(&watch->paths, path, strlen(path)) > watch->versions.count)
        *VECTOR_PUSH(&watch->versions) = version_of(path);
}

static void add_policies(struct watch *watch, const struct host_config *config)
{
    for (size_t i = 0; config && i < config->scopes.count; i++)
        VECTOR_FOR_EACH (source, &config->scopes.items[i].policy.sources)
            add_path(watch, *source);
}

void watch_begin(struct watch *watch, const char *path, const struct host_config *config)
{
    hash_table_clear(&watch->paths);
    watch->versions.count = 0;
    add_path(watch, path);
    add_policies(watch, config);
}

void watch_end(struct watch *watch, const struct host_config *config, bool has_failed)
{
    add_policies(watch, config);
    watch->retry_ms = has_failed ? clock_now_ms() + RETRY_MS : 0;
}

bool watch_wants_reload(const struct watch *watch)
{
    for (size_t i = 0; i < watch->versions.count; i++) {
        struct file_version now = version_of(hash_table_key(&watch->paths, i + 1));
        if (memcmp(&now, &watch->versions.items[i], sizeof(now)) != 0)
            return true;
    }
    return watch->retry_ms && !clock_until(watch->retry_ms);
}
