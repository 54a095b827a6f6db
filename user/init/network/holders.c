#include "init/network/holders.h"

#include <fcntl.h>

#include "base/text.h"
#include "base/tree.h"
#include "init/processes/members.h"

static void visit_process(pid_t process, holder_visitor *visit, void *context)
{
    static const char prefix[] = "socket:[";
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", process);
    AUTO_CLOSEDIR DIR *fds = opendir(path);
    for (const struct dirent *entry; fds && (entry = readdir(fds));) {
        char link[32] = "";
        if (readlinkat(dirfd(fds), entry->d_name, link, sizeof(link) - 1) > 0 &&
            text_starts_with(link, prefix))
            visit(process, (int)strtol(entry->d_name, NULL, 10),
                  strtoull(link + strlen(prefix), NULL, 10), context);
    }
}

void holders_visit(holder_visitor *visit, void *context)
{
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(AT_FDCWD, "/proc", &names);
    VECTOR_FOR_EACH (name, &names) {
        pid_t process = (pid_t)strtol(*name, NULL, 10);
        if (process > 0 && members_include(process))
            visit_process(process, visit, context);
    }
}
