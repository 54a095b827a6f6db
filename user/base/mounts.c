#include "base/mounts.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"

enum {
    KERNEL_MINOR_BITS = 20
};

/* The kernel writes a space, tab, newline or backslash as three octal digits. */
static char *unescape(const char *field)
{
    char *text = xstrdup(field);
    char *out = text;
    for (const char *in = field; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

static void add_line(mount_list *mounts, char *line)
{
    char *fields[5];
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        fields[i] = strsep(&line, " ");
    char *separator = line ? strstr(line, " - ") : NULL;
    if (!separator)
        return;
    char *type = separator + 3;
    char *minor;
    unsigned long major = strtoul(fields[2], &minor, 10);
    *VECTOR_PUSH(mounts) = (struct mount_entry){
        .device = (uint32_t)(major << KERNEL_MINOR_BITS | strtoul(minor + 1, NULL, 10)),
        .root = unescape(fields[3]),
        .point = unescape(fields[4]),
        .type = xstrndup(type, strcspn(type, " ")),
    };
}

int mounts_read(mount_list *out)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = file_read_at(AT_FDCWD, "/proc/self/mountinfo", SIZE_MAX, &text);
    if (result < 0)
        return result;
    *out = (mount_list){0};
    for (char *rest = text.data; rest && *rest;)
        add_line(out, strsep(&rest, "\n"));
    return 0;
}

void mounts_free(mount_list *mounts)
{
    VECTOR_FOR_EACH (mount, mounts) {
        free(mount->root);
        free(mount->point);
        free(mount->type);
    }
    free(mounts->items);
    *mounts = (mount_list){0};
}
