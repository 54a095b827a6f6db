#include "policy/read/protection.h"

#include <string.h>

#include "base/path.h"
#include "base/suggest.h"
#include "base/text.h"

const char *const protection_names[] = {
    [PROTECT_GIT] = ".git",
    [PROTECT_GIT_HOOKS] = ".git/hooks",
    [PROTECT_GIT_CONFIG] = PROTECTION_GIT_CONFIG,
    [PROTECT_GIT_MODULES] = ".git/modules",
    [PROTECT_GIT_HEAD] = "HEAD",
    [PROTECT_HARD_LINKS] = PROTECTION_HARD_LINKS,
    [PROTECT_FIRST_TOP_NAME] = ".mcp.json",
    ".claude",
    ".codex",
    ".cursor",
    ".vscode",
    ".idea",
    ".envrc",
    NULL,
};

int protection_lift(struct policy_builder *builder, const struct source *source, const char *text,
                    struct error *error)
{
    const char *workspace = builder->policy.workspace;
    const char *below = text[0] == '/' && workspace ? path_below(workspace, text) : NULL;
    text = below ? below : text + (text_starts_with(text, "./") ? 2 : 0);
    AUTO_FREE char *name = xstrndup(text, strlen(text) - text_ends_with(text, "/"));
    for (unsigned protection = 0; protection_names[protection]; protection++) {
        if (strcmp(name, protection_names[protection]) != 0)
            continue;
        if (protection_holds(builder, protection))
            builder_warn(builder, WARN_CHECK, "%s: unprotecting %s lets the task change %s",
                         source->origin, name,
                         protection == PROTECT_HARD_LINKS ? "files that other projects share"
                                                          : "what later runs outside the sandbox");
        builder->policy.unprotected |= 1U << protection;
        builder->policy.allow_linked_writes |= protection == PROTECT_HARD_LINKS;
        return 0;
    }
    AUTO_FREE char *all = suggest_choice("", protection_names);
    return error_set(error, EINVAL, "there is no protection \"%.200s\"; %s", name, all);
}

bool protection_is_lifted(uint32_t unprotected, unsigned protection)
{
    uint32_t lifted_by = 1U << protection;
    if (protection <= PROTECT_GIT_HEAD)
        lifted_by |= 1U << PROTECT_GIT;
    return unprotected & lifted_by;
}

bool protection_holds(const struct policy_builder *builder, unsigned protection)
{
    return !protection_is_lifted(builder->policy.unprotected, protection);
}
