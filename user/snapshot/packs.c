#include "snapshot/packs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"

enum {
    SMALL_BYTES = 64 << 10,
    PENDING_BYTES = 1 << 20,
    BLOCK_BYTES = 4096,
    MAX_READ_BYTES = 256 << 20,
};

char *pack_name(uint64_t id)
{
    return xasprintf("%" PRIu64 ".pack", id);
}

int64_t pack_size(int directory, uint64_t id)
{
    AUTO_FREE char *name = pack_name(id);
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ? -1 : status.st_size;
}

void pack_uses_add(pack_uses *uses, uint64_t pack, uint64_t bytes)
{
    VECTOR_FOR_EACH (use, uses) {
        if (use->pack == pack) {
            use->bytes += bytes;
            return;
        }
    }
    *VECTOR_PUSH(uses) = (struct pack_use){pack, bytes};
}

/* Only the holder of the workspace's lock has it, and a later one overwrites what a kill left. */
#define UNFINISHED "new.pack"

int packs_begin(struct packs *packs)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    (void)unlinkat(packs->directory, UNFINISHED, 0);
    packs->new_fd =
        openat(packs->directory, UNFINISHED, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (packs->new_fd < 0)
        return -errno;
    packs->new_id = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    while (pack_size(packs->directory, packs->new_id) >= 0)
        packs->new_id++;
    packs->new_size = 0;
    return 0;
}

static int flush(struct packs *packs)
{
    int result = file_write_all(packs->new_fd, packs->pending.data, packs->pending.length);
    packs->pending.length = 0;
    return result;
}

int packs_add_bytes(struct packs *packs, const void *bytes, size_t size, struct extent *out)
{
    *out = size ? (struct extent){packs->new_id, packs->new_size, size} : (struct extent){0};
    buffer_add(&packs->pending, bytes, size);
    packs->new_size += size;
    return packs->pending.length < PENDING_BYTES ? 0 : flush(packs);
}

/* Gives how many bytes there were, or -errno. */
static int64_t send_range(int to, int from, uint64_t offset, uint64_t size)
{
    off_t at = (off_t)offset;
    for (ssize_t sent = 1; sent > 0 && (uint64_t)at < offset + size;)
        if ((sent = sendfile(to, from, &at, offset + size - (uint64_t)at)) < 0)
            return -errno;
    return at - (off_t)offset;
}

int packs_add_file(struct packs *packs, int fd, uint64_t size, struct extent *out)
{
    if (size <= SMALL_BYTES) {
        char bytes[SMALL_BYTES];
        ssize_t length = pread(fd, bytes, size, 0);
        return length < 0 ? -errno : packs_add_bytes(packs, bytes, (size_t)length, out);
    }
    /* A reflink, which copies nothing, must start at a block. */
    uint64_t start = (packs->new_size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    int result = flush(packs);
    if (result < 0 || lseek(packs->new_fd, (off_t)start, SEEK_SET) < 0)
        return result < 0 ? result : -errno;
    struct file_clone_range range = {.src_fd = fd, .src_length = size, .dest_offset = start};
    int64_t copied = ioctl(packs->new_fd, FICLONERANGE, &range) == 0
                         ? (int64_t)size
                         : send_range(packs->new_fd, fd, 0, size);
    if (copied < 0)
        return (int)copied;
    *out = (struct extent){packs->new_id, start, (uint64_t)copied};
    packs->new_size = start + (uint64_t)copied;
    return lseek(packs->new_fd, (off_t)packs->new_size, SEEK_SET) < 0 ? -errno : 0;
}

int packs_keep(struct packs *packs, bool is_durable)
{
    AUTO_FREE char *name = pack_name(packs->new_id);
    int result = flush(packs);
    if (result == 0 && packs->new_size &&
        ((is_durable && fdatasync(packs->new_fd) < 0) ||
         renameat(packs->directory, UNFINISHED, packs->directory, name) < 0))
        return -errno;
    return result;
}

void packs_close(struct packs *packs)
{
    for (size_t i = 0; i < OPEN_PACKS; i++)
        if (packs->open[i].id)
            close(packs->open[i].fd);
    if (packs->new_id) {
        close(packs->new_fd);
        (void)unlinkat(packs->directory, UNFINISHED, 0);
    }
    buffer_free(&packs->pending);
    *packs = (struct packs){.directory = packs->directory};
}

/* The descriptor is good until the next call but one. */
static int open_pack(struct packs *packs, uint64_t id)
{
    if (id && id == packs->new_id) {
        int result = flush(packs);
        return result < 0 ? result : packs->new_fd;
    }
    for (size_t i = 0; i < OPEN_PACKS; i++) {
        if (packs->open[i].id != id)
            continue;
        packs->next_slot += packs->next_slot % OPEN_PACKS == i;
        return packs->open[i].fd;
    }
    AUTO_FREE char *name = pack_name(id);
    int fd = openat(packs->directory, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    size_t slot = packs->next_slot++ % OPEN_PACKS;
    if (packs->open[slot].id)
        close(packs->open[slot].fd);
    packs->open[slot].id = id;
    return packs->open[slot].fd = fd;
}

int packs_read(struct packs *packs, const struct extent *extent, struct buffer *out)
{
    buffer_truncate(out, 0);
    int fd = extent->size ? open_pack(packs, extent->pack) : 0;
    if (fd < 0 || extent->size > MAX_READ_BYTES)
        return fd < 0 ? fd : -EFBIG;
    while (out->length < extent->size) {
        char bytes[SMALL_BYTES];
        uint64_t left = extent->size - out->length;
        ssize_t length = pread(fd, bytes, left < sizeof(bytes) ? left : sizeof(bytes),
                               (off_t)(extent->offset + out->length));
        if (length <= 0)
            return length < 0 ? -errno : -EBADMSG;
        buffer_add(out, bytes, (size_t)length);
    }
    return 0;
}

int packs_copy_out(struct packs *packs, const struct extent *extent, int fd)
{
    int pack = extent->size ? open_pack(packs, extent->pack) : 0;
    int64_t copied = pack < 0 ? pack : send_range(fd, pack, extent->offset, extent->size);
    if (copied < 0)
        return (int)copied;
    return (uint64_t)copied == extent->size ? 0 : -EBADMSG;
}

static bool ranges_match(int one, uint64_t one_at, int other, uint64_t other_at, uint64_t size)
{
    static char bytes[2][SMALL_BYTES];
    for (uint64_t done = 0; done < size;) {
        size_t step = size - done < SMALL_BYTES ? size - done : SMALL_BYTES;
        if (pread(one, bytes[0], step, (off_t)(one_at + done)) != (ssize_t)step ||
            pread(other, bytes[1], step, (off_t)(other_at + done)) != (ssize_t)step ||
            memcmp(bytes[0], bytes[1], step) != 0)
            return false;
        done += step;
    }
    return true;
}

bool packs_match_file(struct packs *packs, const struct extent *extent, int fd)
{
    return !extent->size ||
           ranges_match(open_pack(packs, extent->pack), extent->offset, fd, 0, extent->size);
}

bool packs_match(struct packs *packs, const struct extent *one, const struct extent *other)
{
    if (one->size != other->size || extent_is_same(one, other))
        return one->size == other->size;
    int first = open_pack(packs, one->pack);
    return ranges_match(first, one->offset, open_pack(packs, other->pack), other->offset,
                        one->size);
}
