#include "snapshot/access.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"

static char *link_of(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}

int access_set_mode(int fd, mode_t mode)
{
    AUTO_FREE char *link = link_of(fd);
    return chmod(link, mode & ALLPERMS) < 0 ? -errno : 0;
}

/* What a note holds before the path and its NUL. */
struct note {
    uint64_t inode;
    uint32_t mode;
    uint32_t widened;
};

#define NOTES "widened"

static char *notes_path;

/* Outer directories were noted first, and must stay open until what is in them is done. */
static void recover(const char *notes, size_t size)
{
    struct note note;
    if (size <= sizeof(note))
        return;
    memcpy(&note, notes, sizeof(note));
    const char *path = notes + sizeof(note);
    size_t length = sizeof(note) + strlen(path) + 1;
    recover(notes + length, size - (length < size ? length : size));
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, path, O_PATH, 0);
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_ino == note.inode && status.st_mode == note.widened)
        (void)access_set_mode(fd, note.mode);
}

void access_recover(int folder, const char *path)
{
    AUTO_BUFFER struct buffer notes = {0};
    if (file_read_at(folder, NOTES, SIZE_MAX, &notes) == 0) {
        recover(notes.data, notes.length);
        (void)unlinkat(folder, NOTES, 0);
    }
    free(notes_path);
    notes_path = path_join(path, NOTES);
}

/* Gives where it is noted, or -1. */
static off_t widen(int fd, const struct stat *status, mode_t bits)
{
    AUTO_FREE char *link = link_of(fd);
    char path[PATH_MAX] = "";
    (void)!readlink(link, path, sizeof(path) - 1);
    AUTO_BUFFER struct buffer bytes = {0};
    struct note note = {status->st_ino, status->st_mode, status->st_mode | bits};
    buffer_add(&bytes, &note, sizeof(note));
    buffer_add(&bytes, path, strlen(path) + 1);
    AUTO_CLOSE int notes = open(notes_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    off_t at = lseek(notes, 0, SEEK_END);
    if (status->st_uid != geteuid() || file_write_all(notes, bytes.data, bytes.length) < 0)
        return -1;
    return access_set_mode(fd, note.widened) < 0 ? -1 : at;
}

static void narrow(int fd, mode_t mode, off_t note)
{
    (void)access_set_mode(fd, mode);
    (void)!(note ? truncate(notes_path, note) : unlink(notes_path));
}

int access_open_directory(int parent, const char *name, mode_t needed, struct opened_directory *out)
{
    *out = (struct opened_directory){
        .fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), .note = -1};
    if (out->fd < 0 || fstat(out->fd, &out->status) < 0)
        return -errno;
    if ((out->status.st_mode & needed) != needed)
        out->note = widen(out->fd, &out->status, needed);
    return 0;
}

void access_close(struct opened_directory *directory)
{
    if (directory->note >= 0)
        narrow(directory->fd, directory->status.st_mode, directory->note);
    directory->note = -1;
    close_fd(&directory->fd);
}

static int open_unreadable(int parent, const char *name)
{
    AUTO_CLOSE int found = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    off_t note =
        fstat(found, &status) == 0 && S_ISREG(status.st_mode) ? widen(found, &status, S_IRUSR) : -1;
    if (note < 0)
        return -EACCES;
    AUTO_FREE char *link = link_of(found);
    int fd = open(link, O_RDONLY | O_CLOEXEC);
    narrow(found, status.st_mode, note);
    return fd < 0 ? -EACCES : fd;
}

int access_open_file(int parent, const char *name, struct stat *status)
{
    AUTO_CLOSE int fd =
        openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && (fd = errno == EACCES ? open_unreadable(parent, name) : -errno) < 0)
        return fd;
    if (fstat(fd, status) < 0)
        return -errno;
    return S_ISREG(status->st_mode) ? take_fd(&fd) : -EINVAL;
}

int access_open_above(const char *path, const char **name)
{
    AUTO_FREE char *above = path_parent(path);
    *name = path_name(path);
    int fd = tree_open(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
    return fd < 0 ? -errno : fd;
}
