#include "workspace/registries/cargo_cache.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "policy/read/profile.h"
#include "workspace/registries/site.h"

enum {
    MAX_CONFIG_BYTES = 16 << 10,
};

static void read_config(struct policy_builder *builder, const char *path, string_list *urls)
{
    AUTO_RESOLVED struct resolved file = resolver_follow(&builder->resolver, path);
    if (!S_ISREG(file.mode) || !registry_trusts_source(builder, path))
        return;
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, file.path, O_RDONLY | O_NONBLOCK, 0);
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    /* With --user, a symlink must not lead to a file that only the caller can read. */
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != builder->request->user->uid ||
        file_read_fd(fd, MAX_CONFIG_BYTES, &text) < 0)
        return;
    json_t *config = json_loads(buffer_text(&text), 0, NULL);
    const char *url = json_string_value(json_object_get(config, "dl"));
    if (url)
        string_list_add(urls, url);
    json_decref(config);
}

void cargo_cache_find_downloads(struct policy_builder *builder, const char *index,
                                string_list *urls)
{
    AUTO(registry_site_free) struct registry_site site = {0};
    AUTO_FREE char *written = profile_expand(builder, "${CARGO_HOME:-~/.cargo}/registry/index");
    if (!written || !registry_site_parse(index, &site))
        return;
    AUTO_RESOLVED struct resolved folder = resolver_follow(&builder->resolver, written);
    AUTO(string_list_free) string_list entries = {0};
    (void)tree_list(AT_FDCWD, folder.path, &entries);
    /* Each copy is called HOST-HASH. */
    VECTOR_FOR_EACH (entry, &entries) {
        if (!text_starts_with(*entry, site.host) ||
            strrchr(*entry, '-') != *entry + strlen(site.host))
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s/config.json", written, *entry);
        read_config(builder, path, urls);
    }
}
