/* What Yarn, mise and pre-commit need in a private home besides their settings. */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "policy/read/home_paths.h"
#include "policy/read/profile.h"
#include "workspace/settings/carry.h"
#include "workspace/writable.h"

#define YARN_SCRIPT "bpfsbx-yarn.cjs"
#define HOOK_LOGIN "the address of a hook's repository may hold a secret"

enum {
    MAX_DATABASE_BYTES = 4 << 20,
    MAX_HOOK_REPOSITORIES = 256,
};

/* This only spares Yarn an error. The sandbox denies the files whatever a program does. */
static const char yarn_preload[] =
    "// Yarn reads the settings of each directory above the project, and stops at a closed file.\n"
    "// Those in the real home read as empty here; Yarn finds their copies in the private one.\n"
    "if (/^yarn/.test(require('path').basename(process.argv[1] || ''))) {\n"
    "  const fs = require('fs'), home = process.env.BPFSBX_YARN_HOME;\n"
    "  const closed = ['.npmrc', '.yarnrc', '.yarnrc.yml'].map(name => home + '/' + name);\n"
    "  for (const call of ['readFile', 'readFileSync']) {\n"
    "    const read = fs[call];\n"
    "    fs[call] = (file, ...rest) => read(closed.includes(file) ? '/dev/null' : file, ...rest);\n"
    "  }\n"
    "}\n";

static bool has_any(struct policy_builder *builder, const char *directory, const char *const *names,
                    bool only_closed)
{
    for (; *names; names++) {
        AUTO_RESOLVED struct resolved file =
            resolver_follow_from(&builder->resolver, directory, *names);
        if (file.mode && !(only_closed && carry_task_may_read(builder, file.path)))
            return true;
    }
    return false;
}

static bool yarn_would_stop(struct policy_builder *builder)
{
    static const char *const settings[] = {".npmrc", ".yarnrc", ".yarnrc.yml", NULL};
    static const char *const own[] = {"yarn.lock", NULL};
    static const char *const others[] = {"package-lock.json", "pnpm-lock.yaml", "bun.lock", NULL};
    const struct policy *policy = &builder->policy;
    return policy->home_mode != HOME_REAL && policy->real_home &&
           path_covers(policy->real_home, policy->workspace) &&
           has_any(builder, policy->real_home, settings, true) &&
           (has_any(builder, policy->workspace, own, false) ||
            !has_any(builder, policy->workspace, others, false));
}

static void support_yarn(struct policy_builder *builder)
{
    struct policy *policy = &builder->policy;
    const char *given = getenv("NODE_OPTIONS");
    VECTOR_FOR_EACH (rule, &policy->env)
        if (rule->value && !strcmp(rule->name, "NODE_OPTIONS"))
            given = rule->value;
    /* An enclosing sandbox's script is not readable in this one, and node would fail on it. */
    const char *outer = given && getenv("BPFSBX_YARN_HOME") ? strstr(given, "/" YARN_SCRIPT) : NULL;
    AUTO_BUFFER struct buffer options = {0};
    if (yarn_would_stop(builder)) {
        AUTO_FREE char *directory = path_parent(policy->temp);
        buffer_printf(&options, "--require=%s/" YARN_SCRIPT "%s", directory, given ? " " : "");
        carry_set_variable(builder, "BPFSBX_YARN_HOME", policy->real_home);
        buffer_add_text(&carry_add_file(builder, directory, YARN_SCRIPT, NULL)->content,
                        yarn_preload);
    } else if (!outer) {
        return;
    }
    if (given)
        buffer_add_text(&options, outer ? outer + strlen("/" YARN_SCRIPT) : given);
    *VECTOR_PUSH(&policy->env) =
        (struct env_rule){xstrdup("NODE_OPTIONS"), buffer_take(&options), origin_of_base()};
}

/* The path is NULL if there is no such directory, or a task could have chosen it. */
static struct resolved find_directory(struct policy_builder *builder, const char *written)
{
    AUTO_FREE char *path = profile_expand(builder, written);
    struct resolved found = path ? resolver_follow(&builder->resolver, path) : (struct resolved){0};
    if (S_ISDIR(found.mode) && writable_trusts_links(builder, &found))
        return found;
    resolved_free(&found);
    return (struct resolved){0};
}

static void support_mise(struct policy_builder *builder)
{
    AUTO_RESOLVED struct resolved data =
        find_directory(builder, "${MISE_DATA_DIR:-~/.local/share/mise}");
    if (!data.path)
        return;
    carry_set_variable(builder, "MISE_DATA_DIR", data.path);
    /* A shim lists the tools of every language before it runs one. */
    static const char *const parts[] = {"installs", "plugins"};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        AUTO_FREE char *path = path_join(data.path, parts[i]);
        if (S_ISDIR(resolver_mode_of(&builder->resolver, data.path, parts[i])))
            (void)carry_grant(builder, path);
    }
    /* mise would find the closed ~/.config/mise on its way up from the project. */
    if (builder->policy.real_home &&
        strcmp(builder->policy.real_home, builder->policy.workspace) != 0)
        carry_set_variable(builder, "MISE_CEILING_PATHS", builder->policy.real_home);
    /* Its record of trusted files stays outside, and in here the project's code runs anyway. */
    carry_set_variable(builder, "MISE_TRUSTED_CONFIG_PATHS", builder->policy.workspace);
}

/* Searches any bytes, such as an SQLite file, for an address with a login or a query. */
static bool holds_credentials(const struct buffer *bytes)
{
    const char *end = buffer_text(bytes) + bytes->length;
    for (const char *at = buffer_text(bytes); (at = memmem(at, (size_t)(end - at), "://", 3));
         at++) {
        size_t length = 0;
        while (length < PATH_MAX && isgraph((unsigned char)at[length]) &&
               !strchr("?#\\", at[length]))
            length++;
        /* In ssh://git@HOST the user is no secret. */
        size_t start = text_starts_with(at, "://git@") ? strlen("://git@") : strlen("://");
        AUTO_FREE char *address = xasprintf("//%.*s", (int)(length - start), at + start);
        AUTO_FREE char *clean = carry_without_tokens(address, CARRY_PLAIN);
        if (!clean || strcmp(clean, address) != 0 ||
            (at[length] == '?' && isalnum((unsigned char)at[length + 1])))
            return true;
    }
    return false;
}

static int read_cached(const char *path, struct buffer *out)
{
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
    return fd < 0 ? -errno : file_read_fd(fd, MAX_DATABASE_BYTES, out);
}

/* A clone's configuration holds the address that it came from, even if the database no longer does.
 */
static bool grant_hook_clone(struct policy_builder *builder, const char *clone)
{
    AUTO_FREE char *path = path_join(clone, ".git/config");
    AUTO_BUFFER struct buffer config = {0};
    (void)read_cached(path, &config);
    if (!holds_credentials(&config))
        return carry_grant(builder, clone);
    carry_leave(&(struct carrier){builder, "pre-commit", clone, NULL}, "*", HOOK_LOGIN);
    return false;
}

/* Its cache also holds patches with other projects' unstaged work, so only the hooks are opened. */
static void support_pre_commit(struct policy_builder *builder)
{
    static const char name[] = ".cache/pre-commit/db.db";
    AUTO_RESOLVED struct resolved cache =
        find_directory(builder, home_directory_variable(builder, "PRE_COMMIT_HOME")
                                    ? "${PRE_COMMIT_HOME}"
                                    : "${XDG_CACHE_HOME:-~/.cache}/pre-commit");
    if (!cache.path || carry_shows_real(builder, name) || writable_find(builder, cache.path))
        return;
    AUTO_FREE char *index = path_join(cache.path, "db.db");
    const struct carrier carrier = {builder, "pre-commit", index, NULL};
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO(string_list_free) string_list entries = {0};
    if (read_cached(index, &bytes) || tree_list(AT_FDCWD, cache.path, &entries))
        return;
    bool is_denied = carry_is_denied(builder, index);
    if (is_denied || holds_credentials(&bytes)) {
        carry_leave(&carrier, "*", is_denied ? CARRY_DENIED : HOOK_LOGIN);
        if (!is_denied && resolver_mode_of(&builder->resolver, builder->policy.workspace,
                                           ".pre-commit-config.yaml"))
            builder_warn(builder, WARN_EXEC,
                         "%s stays behind, with pre-commit's installed hooks: " HOOK_LOGIN, index);
        return;
    }
    size_t count = 0;
    VECTOR_FOR_EACH (entry, &entries) {
        AUTO_FREE char *path = path_join(cache.path, *entry);
        if (text_starts_with(*entry, "repo") && count < MAX_HOOK_REPOSITORIES &&
            S_ISDIR(resolver_mode_of(&builder->resolver, cache.path, *entry)))
            count += grant_hook_clone(builder, path);
    }
    if (!count)
        return;
    buffer_add(&carry_add_file(builder, builder->policy.home, name, index)->content,
               buffer_text(&bytes), bytes.length);
    carry_keep(&carrier, "*", "the installed hooks");
}

void carry_support_tools(struct policy_builder *builder)
{
    if (profile_is_used(builder, "node"))
        support_yarn(builder);
    /* Only the language profiles use the kept cache, and both tools serve every language. */
    if (builder->kept_cache) {
        support_mise(builder);
        support_pre_commit(builder);
    }
}
