#include "learn/profiles.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

enum {
    MAX_PATHS = 16
};

/* Paths that suggest a profile. tests/cli/test_learn.py checks them against the real profiles. */
static const struct profile {
    const char *name;
    const char *toolchains[MAX_PATHS]; /* the profile makes these readable */
    const char *caches[MAX_PATHS];     /* the profile replaces these with private ones */
} profiles[] = {
    {"node",
     {".nvm/versions", ".nvm/alias", ".nvm/nvm.sh", ".local/share/fnm/node-versions",
      ".local/share/fnm/aliases", ".volta", ".nodenv", ".local/share/pnpm/global",
      ".local/share/pnpm/nodejs", ".bun/bin", ".asdf/installs/nodejs",
      ".local/share/mise/installs/node", ".cache/node/corepack", ".cache/ms-playwright",
      ".cache/puppeteer"},
     {".npm", ".local/share/pnpm/store", ".cache/yarn", ".yarn/berry", ".bun/install/cache"}},
    {"python",
     {".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs",
      ".local/pipx/venvs", ".local/share/pypoetry/venv", ".asdf/installs/python",
      ".local/share/mise/installs/python"},
     {".cache/pip", ".cache/uv", ".cache/pypoetry"}},
    {"rust",
     {".rustup", ".cargo/bin"},
     {".cargo/registry", ".cargo/git", ".cargo/.package-cache", ".cargo/.package-cache-mutate",
      ".cargo/.global-cache", ".cargo/.global-cache-journal"}},
    {"go",
     {"go/bin", ".goenv", ".asdf/installs/golang", ".local/share/mise/installs/go"},
     {".cache/go-build", "go/pkg"}},
    {"java",
     {".sdkman/candidates", ".jdks", ".asdf/installs/java", ".local/share/mise/installs/java"},
     {".m2/repository", ".m2/wrapper", ".gradle/caches", ".gradle/wrapper", ".gradle/daemon",
      ".gradle/native", ".gradle/jdks", ".gradle/.tmp", ".gradle/workers",
      ".gradle/notifications"}},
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

const char *profile_for_shared_path(const char *path)
{
    return text_starts_with(path, "/tmp/hsperfdata_") ? "java" : NULL;
}

const char *profile_of_rule(const char *rule)
{
    static const char prefix[] = "profile:";
    for (size_t i = 0; text_starts_with(rule, prefix) && i < ARRAY_SIZE(profiles); i++)
        if (!strcmp(rule + strlen(prefix), profiles[i].name))
            return profiles[i].name;
    return NULL;
}
