#include "snapshot/open_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"

static void list_process(const char *pid, const char *workspace, string_list *out)
{
    AUTO_FREE char *folder = xasprintf("/proc/%s/fd", pid);
    AUTO_CLOSE int links = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(string_list_free) string_list numbers = {0};
    (void)tree_list(links, ".", &numbers);
    VECTOR_FOR_EACH (number, &numbers) {
        char path[PATH_MAX];
        ssize_t length = readlinkat(links, *number, path, sizeof(path) - 1);
        path[length < 0 ? 0 : length] = '\0';
        const char *below = *path == '/' ? path_below(workspace, path) : NULL;
        /* The link's own mode is that of the open. */
        struct stat link;
        if (below && fstatat(links, *number, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            link.st_mode & S_IWUSR)
            string_list_add(out, below);
    }
}

void open_files_list(const char *workspace, string_list *out)
{
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(AT_FDCWD, "/proc", &names);
    VECTOR_FOR_EACH (name, &names)
        if (isdigit((unsigned char)**name))
            list_process(*name, workspace, out);
}
