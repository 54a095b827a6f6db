#include "policy/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"

const struct file_copy *copies_find(const file_copies *copies, const char *path)
{
    VECTOR_FOR_EACH (copy, copies)
        if (!strcmp(copy->path, path))
            return copy;
    return NULL;
}

void copies_add(file_copies *copies, const char *path, const struct stat *status,
                const struct buffer *bytes)
{
    if (copies_find(copies, path))
        return;
    struct file_copy *copy = VECTOR_PUSH(copies);
    *copy = (struct file_copy){
        .path = xstrdup(path), .device = status->st_dev, .inode = status->st_ino};
    if (bytes)
        buffer_add(&copy->bytes, buffer_text(bytes), bytes->length);
}

int copies_stat(const file_copies *copies, const char *path, struct stat *out)
{
    if (!copies)
        return stat(path, out) < 0 ? -errno : 0;
    const struct file_copy *copy = copies_find(copies, path);
    if (!copy)
        return -(errno = ENOENT);
    *out = (struct stat){
        .st_dev = copy->device, .st_ino = copy->inode, .st_mode = S_IFREG, .st_nlink = 1};
    return 0;
}

int copies_read(const file_copies *copies, const char *path, size_t limit, struct buffer *out)
{
    if (!copies)
        return -(errno = -file_read_at(AT_FDCWD, path, limit, out));
    const struct file_copy *copy = copies_find(copies, path);
    if (!copy)
        return -(errno = ENOENT);
    buffer_add(out, buffer_text(&copy->bytes), copy->bytes.length);
    return 0;
}

void copies_write_fields(struct buffer *body, const file_copies *copies)
{
    field_add_number(body, (uint32_t)copies->count);
    VECTOR_FOR_EACH (copy, copies) {
        field_add_text(body, copy->path);
        field_add_wide_number(body, copy->device);
        field_add_wide_number(body, copy->inode);
        field_add_number(body, (uint32_t)copy->bytes.length);
        buffer_add(body, buffer_text(&copy->bytes), copy->bytes.length);
    }
}

void copies_read_fields(struct cursor *body, file_copies *out)
{
    FIELD_REPEAT (body) {
        struct file_copy *copy = VECTOR_PUSH(out);
        copy->path = field_copy_text(body);
        copy->device = field_wide_number(body);
        copy->inode = field_wide_number(body);
        struct cursor bytes = cursor_block(body, sizeof(uint32_t));
        buffer_add(&copy->bytes, bytes.at, bytes.left);
    }
}
