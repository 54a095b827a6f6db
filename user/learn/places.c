#include "learn/places.h"

#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/credential_path.h"
#include "base/path.h"
#include "base/text.h"

void places_add_sandbox(struct places *places, const char *name, const char *workspace,
                        const char *home)
{
    if (home && home[0] == '/' && home[1])
        text_set_add(&places->homes, home);
    if (!workspace || workspace[0] != '/')
        return;
    text_set_add(&places->workspaces, workspace);
    struct sandbox_place *slot = &places->recent[places->started++ % RECENT_SANDBOXES];
    free(slot->name);
    free(slot->workspace);
    *slot = (struct sandbox_place){xstrndup(name, NAME_MAX), xstrndup(workspace, PATH_MAX)};
}

void places_free(struct places *places)
{
    text_set_free(&places->homes);
    text_set_free(&places->workspaces);
    free(places->own_home);
    for (size_t i = 0; i < RECENT_SANDBOXES; i++) {
        free(places->recent[i].name);
        free(places->recent[i].workspace);
    }
}

const char *places_workspace(const struct places *places, const char *sandbox)
{
    for (size_t age = 1; age <= places->started && age <= RECENT_SANDBOXES; age++) {
        const struct sandbox_place *slot =
            &places->recent[(places->started - age) % RECENT_SANDBOXES];
        if (!strcmp(slot->name, sandbox))
            return slot->workspace;
    }
    return NULL;
}

const char *places_only_home(const struct places *places)
{
    if (!places->homes.texts.count)
        return places->own_home;
    return places->homes.texts.count == 1 ? places->homes.texts.items[0] : NULL;
}

const char *places_below_home(const struct places *places, const char *path)
{
    VECTOR_FOR_EACH (home, &places->homes.texts)
        if (path_covers(*home, path))
            return path_below(*home, path);
    if (places->homes.texts.count)
        return NULL;
    if (places->own_home && path_covers(places->own_home, path))
        return path_below(places->own_home, path);
    if (!text_starts_with(path, "/home/"))
        return path_below("/root", path);
    const char *end = strchrnul(path + strlen("/home/"), '/');
    return *end ? end + 1 : end;
}

bool places_is_temporary(const char *path)
{
    return path_covers("/tmp", path) || path_covers("/var/tmp", path) ||
           path_covers("/dev/shm", path);
}

static bool matches_any(const char *path, const char *const *globs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fnmatch(globs[i], path, FNM_PATHNAME))
            return true;
    return false;
}

static bool covers_any(const char *path, const struct text_set *set)
{
    VECTOR_FOR_EACH (text, &set->texts)
        if (path_covers(path, *text))
            return true;
    return false;
}

bool places_is_too_broad(const struct places *places, const char *path)
{
    static const char *const system[] = {
        "/",     "/dev",  "/dev/pts", "/dev/shm",  "/etc",        "/home",
        "/proc", "/root", "/run",     "/run/user", "/run/user/*", "/sys",
        "/tmp",  "/var",  "/var/lib", "/var/run",  "/var/tmp",
    };
    static const char *const in_home[] = {"",        ".m2",          ".cargo",
                                          ".gradle", ".cache",       ".config",
                                          ".local",  ".local/share", ".local/state"};
    const char *below = places_below_home(places, path);
    return matches_any(path, system, ARRAY_SIZE(system)) || covers_any(path, &places->homes) ||
           (places->own_home && !places->homes.texts.count &&
            path_covers(path, places->own_home)) ||
           (below && matches_any(below, in_home, ARRAY_SIZE(in_home)));
}

bool places_forbids_folding(const struct places *places, const char *path)
{
    static const char *const system[] = {
        "/bin",       "/boot",    "/home/*",    "/lib*",  "/media", "/mnt",
        "/opt",       "/sbin",    "/srv",       "/usr",   "/usr/*", "/usr/local/*",
        "/var/cache", "/var/log", "/var/spool", "/dev/*",
    };
    return places_is_too_broad(places, path) || matches_any(path, system, ARRAY_SIZE(system)) ||
           covers_any(path, &places->workspaces) || credential_path_is_parent(path);
}
