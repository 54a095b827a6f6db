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

/* Gives a memfd, or -1 and why there is none. */
static int copy_text(struct packs *packs, const struct entry *entry, const char **why)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!entry_is_recorded(entry))
        *why = "the content was not recorded";
    else if (has_text(entry) && entry->content.size > MAX_SHOWN_BYTES)
        *why = "too large to show";
    else if (has_text(entry) && packs_read(packs, &entry->content, &bytes) < 0)
        *why = "the content cannot be read from the store";
    else if (strlen(buffer_text(&bytes)) != bytes.length)
        *why = "binary";
    if (*why)
        return -1;
    AUTO_CLOSE int made = memfd_create("text", MFD_CLOEXEC);
    if (file_write_all(made, bytes.data, bytes.length) < 0)
        *why = "out of memory";
    return fcntl(made, F_DUPFD_CLOEXEC, FIRST_FD + 2);
}

/* Not from PATH, which may lead into the workspace. */
static bool run_diff(int before, int after, struct buffer *out)
{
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
    const char *why = NULL;
    AUTO_CLOSE int old = copy_text(packs, before, &why);
    AUTO_CLOSE int new = copy_text(packs, after, &why);
    AUTO_BUFFER struct buffer lines = {0};
    if (why || !run_diff(old, new, &lines)) {
        buffer_printf(out, "(%s)\n", why ? why : "/usr/bin/diff failed");
        return;
    }
    if (!lines.length)
        return;
    add_name(out, "---", "a/", change->path, before);
    add_name(out, "+++", "b/", change->path, after);
    char *rest = lines.data;
    for (int number = 0; rest && *rest; number++) {
        char *line = strsep(&rest, "\n");
        if (number >= 2)
            add_line(out, line, palette);
    }
}
