#include "snapshot/open_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/lineage.h"
#include "base/path.h"
#include "base/tree.h"

static void add_if_writable(int links, const char *name, const char *workspace, string_list *out)
{
    char path[PATH_MAX];
    ssize_t length = readlinkat(links, name, path, sizeof(path) - 1);
    path[length < 0 ? 0 : length] = '\0';
    const char *below = *path == '/' ? path_below(workspace, path) : NULL;
    /* The link's own mode is that of the open. */
    struct stat link;
    if (below && fstatat(links, name, &link, AT_SYMLINK_NOFOLLOW) == 0 && link.st_mode & S_IWUSR)
        string_list_add(out, below);
}

static void list_descriptors(pid_t pid, const char *workspace, string_list *out)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d/fd", pid);
    AUTO_CLOSE int links = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(string_list_free) string_list numbers = {0};
    (void)tree_list(links, ".", &numbers);
    VECTOR_FOR_EACH (number, &numbers)
        add_if_writable(links, *number, workspace, out);
}

/* A mapping keeps its file open after the descriptor is closed. */
static void list_mappings(pid_t pid, const char *workspace, string_list *out)
{
    AUTO_FREE char *maps = xasprintf("/proc/%d/maps", pid);
    AUTO_FCLOSE FILE *stream = fopen(maps, "re");
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    while (stream && getline(&line, &room, stream) > 0) {
        char *rest;
        unsigned long start = strtoul(line, &rest, 16);
        unsigned long end = *rest ? strtoul(rest + 1, &rest, 16) : 0;
        if (strlen(rest) < strlen(" rw-s") || rest[strlen(" rw-")] != 's')
            continue;
        /* The path in the line is ambiguous if it has a newline. */
        AUTO_FREE char *link = xasprintf("/proc/%d/map_files/%lx-%lx", pid, start, end);
        add_if_writable(AT_FDCWD, link, workspace, out);
    }
}

void open_files_list(const char *workspace, string_list *out)
{
    AUTO(pid_list_free) pid_list all = lineage_list_processes();
    VECTOR_FOR_EACH (pid, &all) {
        list_descriptors(*pid, workspace, out);
        list_mappings(*pid, workspace, out);
    }
}
