#include "learn/profiles.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

enum {
    MAX_PATHS = 12
};

/* The tests of `learn` hold this table to the profiles themselves. */
static const struct profile {
    const char *name;
    const char *toolchains[MAX_PATHS]; /* which it makes readable */
    const char *caches[MAX_PATHS];     /* where the tools keep what it moves elsewhere */
} profiles[] = {
    {"node", {".nvm"}, {".npm"}},
    {"python", {".pyenv"}, {".cache/pip"}},
    {"rust", {".cargo/bin", ".rustup/toolchains", ".rustup/settings.toml"}, {".cargo/registry"}},
    {"go", {"go/bin"}, {".cache/go-build"}},
    {"java", {".sdkman"}, {".m2/repository"}},
};

static bool lies_in(const char *const *tops, const char *path)
{
    for (size_t i = 0; i < MAX_PATHS && tops[i]; i++)
        if (path_covers(tops[i], path))
            return true;
    return false;
}

struct profile_fit profile_for_path(const char *below_home, bool is_write)
{
    for (size_t i = 0; i < ARRAY_SIZE(profiles); i++) {
        if (!is_write && lies_in(profiles[i].toolchains, below_home))
            return (struct profile_fit){profiles[i].name, false};
        if (lies_in(profiles[i].caches, below_home))
            return (struct profile_fit){profiles[i].name, true};
    }
    return (struct profile_fit){0};
}

const char *profile_of_rule(const char *rule)
{
    static const char prefix[] = "profile:";
    for (size_t i = 0; text_starts_with(rule, prefix) && i < ARRAY_SIZE(profiles); i++)
        if (!strcmp(rule + strlen(prefix), profiles[i].name))
            return profiles[i].name;
    return NULL;
}
