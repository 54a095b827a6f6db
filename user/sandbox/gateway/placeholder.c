#include "sandbox/gateway/placeholder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/tree.h"

enum {
    RANDOM_BYTES = 16,
    MAX_NAME_BYTES = 100, /* of a credential, so that its file's name stays within NAME_MAX */
};

static void add_hex(struct buffer *out, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buffer_printf(out, "%02x", ((const uint8_t *)bytes)[i]);
}

/*
 * Tools copy the placeholder into files in the home, where it must still work in the next run. The
 * bytes lie beside the kept home, which no task can reach. The first run's stay.
 */
static int keep_bytes(const char *home, const char *credential, uint8_t bytes[RANDOM_BYTES],
                      struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s.placeholders", home);
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/", folder);
    add_hex(&path, credential, strnlen(credential, MAX_NAME_BYTES));
    (void)tree_make(AT_FDCWD, folder, 0700);
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, path.data, O_RDWR | O_CREAT, 0600);
    if (fd < 0 || flock(fd, LOCK_EX) < 0 ||
        (pread(fd, bytes, RANDOM_BYTES, 0) != RANDOM_BYTES &&
         pwrite(fd, bytes, RANDOM_BYTES, 0) != RANDOM_BYTES))
        return error_errno(error, "cannot keep a placeholder in %s", folder);
    return 0;
}

/* Random, so that another program on this machine cannot have the secret attached. */
int placeholder_make(const struct gateway_options *options, const struct credential *credential,
                     char **out, struct error *error)
{
    uint8_t bytes[RANDOM_BYTES];
    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
        return error_errno(error, "cannot get random bytes");
    if (options->user && credential->variable && options->policy->home_mode == HOME_KEPT) {
        int result = account_assume(options->user, error);
        if (result == 0)
            result = keep_bytes(options->policy->home, credential->name, bytes, error);
        account_resume(options->user);
        if (result < 0)
            return result;
    }
    struct buffer text = {0};
    buffer_add_text(&text, "bpfsbx-placeholder-");
    add_hex(&text, bytes, sizeof(bytes));
    /* Claude Code remembers the user's yes to a key by the key's last 20 characters. */
    buffer_add_text(&text, "-not-the-real-secret");
    *out = buffer_take(&text);
    return 0;
}
