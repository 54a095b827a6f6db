#include "base/file.h"

#include <fcntl.h>
#include <string.h>

int file_read_fd(int fd, size_t limit, struct buffer *out)
{
    char chunk[8192];
    for (size_t total = 0;;) {
        ssize_t length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        if (length <= 0)
            return length < 0 ? -errno : 0;
        total += (size_t)length;
        if (total <= limit)
            buffer_add(out, chunk, (size_t)length);
        explicit_bzero(chunk, (size_t)length);
        if (total > limit)
            return -EFBIG;
    }
}

int file_read_at(int directory, const char *path, size_t limit, struct buffer *out)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : file_read_fd(fd, limit, out);
}

int file_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (written < 0)
            return -errno;
        done += (size_t)written;
    }
    return 0;
}

int file_write_at(int directory, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : file_write_all(fd, text, strlen(text));
}
