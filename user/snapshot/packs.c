#include "snapshot/packs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/cleanup.h"

enum {
    SMALL_BYTES = 64 << 10,
    PENDING_BYTES = 1 << 20,
    BLOCK_BYTES = 4096,
    COPY_STEP_BYTES = 32 << 20,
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

int pack_sync(int directory, uint64_t id)
{
    AUTO_FREE char *name = pack_name(id);
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    return fd < 0 || fdatasync(fd) < 0 ? -errno : 0;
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

int packs_begin(struct packs *packs)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    (void)unlinkat(packs->directory, PACK_UNFINISHED, 0);
    packs->new_fd =
        openat(packs->directory, PACK_UNFINISHED, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (packs->new_fd < 0)
        return -errno;
    packs->new_id = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    while (pack_size(packs->directory, packs->new_id) >= 0)
        packs->new_id++;
    packs->new_size = 0;
    return 0;
}

static int write_at(int fd, const char *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t length = pwrite(fd, bytes + done, size - done, (off_t)(offset + done));
        if (length <= 0)
            return length < 0 ? -errno : -EIO;
        done += (size_t)length;
    }
    return 0;
}

/* Gives fewer bytes only at the file's end, or -errno. */
static int64_t read_at(int fd, char *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    for (ssize_t length = 1; length && done < size; done += (size_t)length)
        if ((length = pread(fd, bytes + done, size - done, (off_t)(offset + done))) < 0)
            return -errno;
    return (int64_t)done;
}

static size_t at_most(uint64_t size, size_t limit)
{
    return size < limit ? size : limit;
}

static int flush(struct packs *packs)
{
    struct buffer *pending = &packs->pending;
    int result =
        write_at(packs->new_fd, pending->data, pending->length, packs->new_size - pending->length);
    if (result == 0)
        pending->length = 0;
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
static int64_t copy_range(struct packs *packs, int from, uint64_t from_at, int to, uint64_t to_at,
                          uint64_t size)
{
    uint64_t done = 0;
    for (bool is_in_kernel = true; done < size;) {
        int64_t length = 0;
        if (is_in_kernel)
            length = copy_file_range(from, &(off_t){(off_t)(from_at + done)}, to,
                                     &(off_t){(off_t)(to_at + done)},
                                     at_most(size - done, COPY_STEP_BYTES), 0);
        /* Such as between two file systems. A real error shows here again. */
        is_in_kernel = length > 0;
        if (!is_in_kernel) {
            char bytes[SMALL_BYTES];
            length = read_at(from, bytes, at_most(size - done, sizeof(bytes)), from_at + done);
            int result =
                length < 0 ? (int)length : write_at(to, bytes, (size_t)length, to_at + done);
            if (result < 0)
                return result;
        }
        if (!length)
            break;
        done += (uint64_t)length;
        progress_add(&packs->progress, 0, (uint64_t)length);
    }
    return (int64_t)done;
}

int packs_add_file(struct packs *packs, int fd, uint64_t size, struct extent *out)
{
    if (size <= SMALL_BYTES) {
        char bytes[SMALL_BYTES];
        int64_t length = read_at(fd, bytes, size, 0);
        progress_add(&packs->progress, 0, size);
        return length < 0 ? (int)length : packs_add_bytes(packs, bytes, (size_t)length, out);
    }
    /* A reflink, which copies nothing, must start at a block. */
    uint64_t start = (packs->new_size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    int result = flush(packs);
    if (result < 0)
        return result;
    struct file_clone_range range = {.src_fd = fd, .src_length = size, .dest_offset = start};
    int64_t copied = ioctl(packs->new_fd, FICLONERANGE, &range) == 0
                         ? (int64_t)size
                         : copy_range(packs, fd, 0, packs->new_fd, start, size);
    if (copied < 0)
        return (int)copied;
    *out = (struct extent){packs->new_id, start, (uint64_t)copied};
    packs->new_size = start + (uint64_t)copied;
    return 0;
}

int packs_keep(struct packs *packs)
{
    AUTO_FREE char *name = pack_name(packs->new_id);
    int result = flush(packs);
    if (result == 0 && packs->new_size &&
        renameat(packs->directory, PACK_UNFINISHED, packs->directory, name) < 0)
        return -errno;
    return result;
}

void packs_withdraw(struct packs *packs)
{
    if (packs->new_id && !packs->is_withdrawn)
        (void)unlinkat(packs->directory, PACK_UNFINISHED, 0);
    packs->is_withdrawn = true;
}

void packs_close(struct packs *packs)
{
    for (size_t i = 0; i < OPEN_PACKS; i++)
        if (packs->open[i].id)
            close(packs->open[i].fd);
    packs_withdraw(packs);
    if (packs->new_id)
        close(packs->new_fd);
    buffer_free(&packs->pending);
    *packs = (struct packs){.directory = packs->directory};
}

/* The descriptor is good until the next call but one. */
static int open_pack(struct packs *packs, uint64_t id)
{
    if (!id)
        return -EBADMSG;
    if (id == packs->new_id) {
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
        int64_t length = read_at(fd, bytes, at_most(extent->size - out->length, sizeof(bytes)),
                                 extent->offset + out->length);
        if (length <= 0)
            return length < 0 ? (int)length : -EBADMSG;
        buffer_add(out, bytes, (size_t)length);
    }
    return 0;
}

int packs_copy_out(struct packs *packs, const struct extent *extent, int fd)
{
    int pack = extent->size ? open_pack(packs, extent->pack) : 0;
    int64_t copied = pack < 0 ? pack : copy_range(packs, pack, extent->offset, fd, 0, extent->size);
    if (copied < 0)
        return (int)copied;
    return (uint64_t)copied == extent->size ? 0 : -EBADMSG;
}

static bool ranges_match(int one, uint64_t one_at, int other, uint64_t other_at, uint64_t size)
{
    static char bytes[2][SMALL_BYTES];
    for (uint64_t done = 0; done < size;) {
        size_t step = at_most(size - done, SMALL_BYTES);
        if (read_at(one, bytes[0], step, one_at + done) != (int64_t)step ||
            read_at(other, bytes[1], step, other_at + done) != (int64_t)step ||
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
