#include "engine/spawn_protocol.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"

void spawn_write_texts(struct buffer *body, char *const *texts)
{
    do
        field_add_text(body, *texts);
    while (*texts++);
}

char **spawn_read_texts(struct cursor *body)
{
    VECTOR(char *) texts = {0};
    do
        *VECTOR_PUSH(&texts) = (char *)field_optional_text(body);
    while (texts.items[texts.count - 1]);
    return texts.items;
}

int spawn_write_request(const struct spawn_request *request)
{
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_add(&bytes, request->signal_mask, sizeof(sigset_t));
    field_add_number(&bytes, request->ignores_children);
    field_add_text(&bytes, request->directory);
    spawn_write_texts(&bytes, request->arguments);
    spawn_write_texts(&bytes, request->environment);
    AUTO_CLOSE int memory = memfd_create("bpfsbx-command", MFD_CLOEXEC);
    int result = memory < 0 ? -errno : file_write_all(memory, bytes.data, bytes.length);
    return result < 0 ? result : take_fd(&memory);
}

int spawn_read_request(int memory, sigset_t *mask, struct spawn_request *out)
{
    static struct buffer bytes;
    int result = lseek(memory, 0, SEEK_SET) < 0 ? -errno : file_read_fd(memory, SIZE_MAX, &bytes);
    if (result < 0)
        return result;
    struct cursor rest = fields_open(&bytes);
    field_bytes(&rest, mask, sizeof(*mask));
    out->signal_mask = mask;
    out->ignores_children = field_number(&rest);
    out->directory = field_optional_text(&rest);
    out->arguments = spawn_read_texts(&rest);
    out->environment = spawn_read_texts(&rest);
    return rest.overrun || !out->arguments[0] ? -EPROTO : 0;
}
