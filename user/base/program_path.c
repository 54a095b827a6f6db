#include "base/program_path.h"

#include <fcntl.h>
#include <linux/binfmts.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

char *program_find_on_path(const char *name, const char *search)
{
    if (strchr(name, '/'))
        return xstrdup(name);
    AUTO_FREE char *directories = xstrdup(search ? search : "/usr/bin:/bin");
    AUTO_FREE char *fallback = NULL;
    for (char *rest = directories; rest;) {
        const char *directory = strsep(&rest, ":");
        AUTO_FREE char *path = path_join(*directory ? directory : ".", name);
        struct stat status;
        if (stat(path, &status) < 0 || S_ISDIR(status.st_mode))
            continue;
        if (access(path, X_OK) == 0)
            return TAKE_PTR(path);
        if (!fallback)
            fallback = TAKE_PTR(path);
    }
    return TAKE_PTR(fallback);
}

char *program_find_interpreter(const char *path)
{
    char head[BINPRM_BUF_SIZE] = "";
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    AUTO_CLOSE int fd = is_file ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0 || read(fd, head, sizeof(head) - 1) < 0 || !text_starts_with(head, "#!"))
        return NULL;
    const char *start = head + 2 + strspn(head + 2, " \t");
    return xstrndup(start, strcspn(start, " \t\n"));
}
