/*
 * The readers of the snapshot store. The input is taken for each of its files in turn. A task
 * chooses the paths in a journal, and the bytes that are searched for what would run outside.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "snapshot/authors.h"
#include "snapshot/description.h"
#include "snapshot/overview.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_description(const struct buffer *bytes)
{
    AUTO(snapshot_free) struct snapshot first = {0};
    if (description_read(bytes, &first) < 0)
        return;
    AUTO_BUFFER struct buffer written = {0};
    AUTO(snapshot_free) struct snapshot second = {0};
    description_write(&first, &written);
    /* Only a number that was negative does not survive. */
    if (description_read(&written, &second) == 0 && strcmp(first.workspace, second.workspace) != 0)
        abort();
}

static void show(struct packs *packs, const change_list *changes)
{
    VECTOR_FOR_EACH (change, changes) {
        AUTO_FREE char *framed = xasprintf("/%s/", change->path);
        if (*change->path == '/' || strstr(framed, "/../"))
            abort();
    }
    AUTO(overview_free) overview lines = overview_make(packs, changes, true);
    AUTO_BUFFER struct buffer text = {0};
    VECTOR_FOR_EACH (line, &lines)
        overview_format(line, &text);
    if (strpbrk(buffer_text(&text), "\033\r\n"))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_add(&bytes, data, size);
    int fd = memfd_create("store", MFD_CLOEXEC);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    /* As pack 1, which packs_close closes. */
    AUTO(packs_close) struct packs packs = {.directory = -1, .open = {{1, fd}}};
    struct extent all = {1, 0, size};
    read_description(&bytes);

    AUTO(authors_free) struct authors authors = {0};
    authors_read(fd, &authors);
    AUTO(changes_free) change_list listed = {0};
    if (changes_read(&bytes, &listed) == 0)
        show(&packs, &listed);

    AUTO(changes_free) change_list found = {0};
    if (changes_find(&packs, &(struct entry){.mode = S_IFDIR},
                     &(struct entry){.mode = S_IFDIR, .content = all}, &found) < 0)
        changes_free(&found);
    static const struct {
        const char *path;
        mode_t type;
    } judged[] = {{"package.json", S_IFREG}, {".git/index", S_IFREG}, {"a/link", S_IFLNK}};
    for (size_t i = 0; i < ARRAY_SIZE(judged); i++)
        *VECTOR_PUSH(&found) = (struct change){.path = xstrdup(judged[i].path),
                                               .after = {.mode = judged[i].type, .content = all}};
    authors_assign(&authors, &found);
    show(&packs, &found);
    return 0;
}
