#include "base/sibling.h"

#include <fcntl.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/path.h"

char *sibling_find(const char *name, struct error *error)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0) {
        error_format_errno(error, "cannot find this program's directory");
        return NULL;
    }
    AUTO_FREE char *directory = path_parent(self);
    static const char *const places[] = {"", "../libexec/bpfsbx/"};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s%s", directory, places[i], name);
        if (access(path, F_OK) == 0)
            return TAKE_PTR(path);
    }
    error_format_errno(error, "cannot find %s in %s, or in ../libexec/bpfsbx from there", name,
                       directory);
    return NULL;
}

int sibling_open(const char *name, struct error *error)
{
    AUTO_FREE char *path = sibling_find(name, error);
    int fd = path ? open(path, O_PATH | O_CLOEXEC) : -ENOENT;
    return path && fd < 0 ? error_errno(error, "cannot open %s", path) : fd;
}
