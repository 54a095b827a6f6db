#include "base/program_path.h"

#include <fcntl.h>
#include <linux/binfmts.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

const char *program_search(const char *name, const char *search, char found[PATH_MAX])
{
    if (strchr(name, '/'))
        return name;
    *found = '\0';
    for (const char *rest = search ? search : "/usr/bin:/bin", *end; rest;
         rest = *end ? end + 1 : NULL) {
        end = strchrnul(rest, ':');
        const char *joint = end == rest ? "./" : end[-1] == '/' ? "" : "/";
        char path[PATH_MAX];
        struct stat status;
        if (snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - rest), rest, joint, name) >=
                PATH_MAX ||
            stat(path, &status) < 0 || S_ISDIR(status.st_mode))
            continue;
        bool can_run = access(path, X_OK) == 0;
        if (can_run || !*found)
            memcpy(found, path, strlen(path) + 1);
        if (can_run)
            break;
    }
    return *found ? found : NULL;
}

char *program_find_on_path(const char *name, const char *search)
{
    char found[PATH_MAX];
    return xstrdup_or_null(program_search(name, search, found));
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
