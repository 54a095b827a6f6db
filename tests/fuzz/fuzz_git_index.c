/* The reader of git's index, which a task can write. The input is also its own shared index. */
#include <stdint.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "workspace/git/index.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The seeds of split indexes name the shared one by a hash whose bytes are all 0x11. */
static const char shared_name[] = "sharedindex.1111111111111111111111111111111111111111";

static char gitdir[] = "/tmp/bpfsbx-fuzz-index-XXXXXX";
static char *shared;
static int fd = -1;

static void remove_gitdir(void)
{
    unlink(shared);
    rmdir(gitdir);
}

static void make_gitdir(void)
{
    fd = memfd_create("index", MFD_CLOEXEC);
    if (fd < 0 || !mkdtemp(gitdir))
        abort();
    AUTO_FREE char *target = xasprintf("/proc/self/fd/%d", fd);
    shared = xasprintf("%s/%s", gitdir, shared_name);
    if (symlink(target, shared) < 0 || atexit(remove_gitdir))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (fd < 0)
        make_gitdir();
    if (ftruncate(fd, 0) < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    for (size_t hash_size = 20; hash_size <= 32; hash_size += 12) {
        size_t budget = 2 * size;
        struct git_index index = {.gitdir = gitdir, .hash_size = hash_size, .budget = &budget};
        git_index_read(&index, fd);
        string_list_free(&index.gitlinks);
    }
    return 0;
}
