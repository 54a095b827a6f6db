#include "cli/patch.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

enum {
    MAX_SHOWN_BYTES = 4 << 20,
    FIRST_FD = 10, /* in diff(1), of the two texts */
};

static bool has_text(const struct entry *entry)
{
    return entry_has_bytes(entry) && entry->content.size;
}

/* Gives NULL, or why it cannot be shown. */
static const char *read_text(struct packs *packs, const struct entry *entry, struct buffer *out)
{
    if (!entry_is_recorded(entry))
        return "the content was not recorded";
    if (has_text(entry) && entry->content.size > MAX_SHOWN_BYTES)
        return "too large to show";
    if (has_text(entry) && packs_read(packs, &entry->content, out) < 0)
        return "the content cannot be read from the store";
    return strlen(buffer_text(out)) == out->length ? NULL : "binary";
}

static int file_of(const struct buffer *text)
{
    AUTO_CLOSE int made = memfd_create("text", MFD_CLOEXEC);
    if (file_write_all(made, text->data, text->length) < 0)
        return -1;
    return fcntl(made, F_DUPFD_CLOEXEC, FIRST_FD + 2);
}

/* A whole file needs no comparison, and a process for each of thousands would take seconds. */
static void add_whole_hunk(const struct buffer *text, char sign, struct buffer *out)
{
    size_t count = 0;
    AUTO_BUFFER struct buffer lines = {0};
    for (const char *line = buffer_text(text); *line; count++) {
        const char *end = strchrnul(line, '\n');
        buffer_add_char(&lines, sign);
        buffer_add(&lines, line, (size_t)(end - line));
        buffer_add_text(&lines, *end ? "\n" : "\n\\ No newline at end of file\n");
        line = end + (*end != '\0');
    }
    AUTO_FREE char *range = count == 1 ? xstrdup("1") : xasprintf("1,%zu", count);
    buffer_printf(out, "@@ -%s +%s @@\n", sign == '-' ? range : "0,0", sign == '+' ? range : "0,0");
    buffer_add(out, lines.data, lines.length);
}

/* Not from PATH, which may lead into the workspace. */
static bool run_diff(const struct buffer *old, const struct buffer *new, struct buffer *out)
{
    AUTO_CLOSE int before = file_of(old);
    AUTO_CLOSE int after = file_of(new);
    if (before < 0 || after < 0)
        return false;
    AUTO_CLOSE int output = memfd_create("diff", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, before, FIRST_FD);
    posix_spawn_file_actions_adddup2(&actions, after, FIRST_FD + 1);
    char *arguments[] = {"diff", "-au", "/proc/self/fd/10", "/proc/self/fd/11", NULL};
    pid_t pid;
    int status;
    int failure = posix_spawn(&pid, "/usr/bin/diff", &actions, NULL, arguments, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return !failure && waitpid(pid, &status, 0) == pid && WIFEXITED(status) &&
           WEXITSTATUS(status) <= 1 && lseek(output, 0, SEEK_SET) == 0 &&
           file_read_fd(output, SIZE_MAX, out) == 0;
}

/* Gives NULL, or why there are none. */
static const char *find_hunks(struct packs *packs, const struct change *change, struct buffer *out)
{
    AUTO_BUFFER struct buffer old = {0};
    AUTO_BUFFER struct buffer new = {0};
    const char *why = read_text(packs, &change->before, &old);
    if (why || (why = read_text(packs, &change->after, &new)) ||
        !strcmp(buffer_text(&old), buffer_text(&new)))
        return why;
    if (!old.length || !new.length) {
        add_whole_hunk(old.length ? &old : &new, old.length ? '-' : '+', out);
        return NULL;
    }
    const char *first = run_diff(&old, &new, out) ? strstr(buffer_text(out), "\n@@") : NULL;
    if (!first)
        return "/usr/bin/diff failed";
    buffer_drop_front(out, (size_t)(first + 1 - out->data));
    return NULL;
}

static void add_line(struct buffer *out, char *line, const struct palette *palette)
{
    const char *colour = *line == '+'   ? palette->good
                         : *line == '-' ? palette->bad
                         : *line == '@' ? palette->faint
                                        : "";
    buffer_add_text(out, colour);
    for (char *rest = line; rest;) {
        text_add_printable(out, strsep(&rest, "\t"));
        buffer_add_text(out, rest ? "\t" : "");
    }
    buffer_printf(out, "%s\n", *colour ? palette->plain : "");
}

static void add_name(struct buffer *out, const char *mark, const char *side, const char *path,
                     const struct entry *entry)
{
    buffer_printf(out, "%s %s", mark, entry->mode ? side : "/dev/null");
    text_add_printable(out, entry->mode ? path : "");
    buffer_add_char(out, '\n');
}

void patch_format(struct packs *packs, const struct change *change, const struct palette *palette,
                  struct buffer *out)
{
    const struct entry *before = &change->before;
    const struct entry *after = &change->after;
    if (before->mode && after->mode && before->mode != after->mode)
        buffer_printf(out, "old mode %06o\nnew mode %06o\n", before->mode, after->mode);
    else if (S_ISLNK(before->mode | after->mode))
        buffer_add_text(out, "(a symlink)\n");
    if (!has_text(before) && !has_text(after))
        return;
    AUTO_BUFFER struct buffer lines = {0};
    const char *why = find_hunks(packs, change, &lines);
    if (why)
        buffer_printf(out, "(%s)\n", why);
    if (why || !lines.length)
        return;
    add_name(out, "---", "a/", change->path, before);
    add_name(out, "+++", "b/", change->path, after);
    for (char *rest = lines.data; rest && *rest;)
        add_line(out, strsep(&rest, "\n"), palette);
}
