#include "host/last_good.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "policy/copies.h"

#define NAME "last-good"

enum {
    /* The file holds this number, and then lists of copies to its end. */
    FORMAT = 1,
    MAX_BYTES = 1 << 30,
};

static bool is_saved(const struct buffer *bytes)
{
    AUTO_BUFFER struct buffer saved = {0};
    return file_read_at(AT_FDCWD, STATE_DIRECTORY "/" NAME, MAX_BYTES, &saved) == 0 &&
           saved.length == bytes->length && !memcmp(saved.data, bytes->data, saved.length);
}

static bool is_copied(const struct host_config *config, const char *path)
{
    VECTOR_FOR_EACH (scope, &config->scopes)
        if (copies_find(&scope->policy.copies, path))
            return true;
    return copies_find(&config->copies, path);
}

/* A task can keep its own scope's policy from loading, which must not hold back the others'. */
static void add_earlier_copies(const struct host_config *config, struct buffer *bytes)
{
    bool lacks_some = false;
    VECTOR_FOR_EACH (scope, &config->scopes)
        lacks_some |= scope->policy_path && !scope->policy.copies.count;
    AUTO(file_copies_free) file_copies earlier = {0};
    if (lacks_some && last_good_read(&earlier))
        VECTOR_FOR_EACH (copy, &earlier)
            if (!is_copied(config, copy->path))
                copies_write_fields(bytes, &(file_copies){.items = copy, .count = 1});
}

int last_good_save(const struct host_config *config, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    field_add_number(&bytes, FORMAT);
    copies_write_fields(&bytes, &config->copies);
    VECTOR_FOR_EACH (scope, &config->scopes)
        copies_write_fields(&bytes, &scope->policy.copies);
    add_earlier_copies(config, &bytes);
    if (is_saved(&bytes))
        return 0;
    AUTO_CLOSE int directory = open(STATE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd =
        directory < 0 ? -1 : tree_open(directory, NAME ".new", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    /* It is needed after a crash, so it goes to the disk before it replaces the old one. */
    if (fd < 0 || file_write_all(fd, bytes.data, bytes.length) < 0 || fsync(fd) < 0 ||
        renameat(directory, NAME ".new", directory, NAME) < 0 || fsync(directory) < 0)
        return error_errno(error, "cannot keep this configuration in " STATE_DIRECTORY
                                  " as the one to fall back on");
    return 0;
}

bool last_good_read(file_copies *out)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (file_read_at(AT_FDCWD, STATE_DIRECTORY "/" NAME, MAX_BYTES, &bytes) < 0)
        return false;
    struct cursor body = fields_open(&bytes);
    bool is_known = field_number(&body) == FORMAT;
    while (is_known && body.left)
        copies_read_fields(&body, out);
    return is_known && !body.overrun && out->count;
}
