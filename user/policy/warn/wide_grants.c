#include "policy/warn/wide_grants.h"

#include <string.h>

#include "base/credential_path.h"
#include "base/path.h"
#include "policy/destination.h"
#include "policy/file_verdict.h"
#include "policy/pattern.h"
#include "policy/variable.h"

/* Looked for beneath a wide grant, such as the whole home. */
static const char *const credential_paths[] = {
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".config/gcloud",
    ".config/gh",
    ".cargo/credentials.toml",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".local/share/keyrings",
};

static const char *const startup_paths[] = {
    ".bashrc",         ".bash_profile",     ".bash_login",  ".profile",       ".zshrc",
    ".zshenv",         ".zprofile",         ".config/fish", ".gitconfig",     ".config/git",
    ".config/systemd", ".config/autostart", "/etc/profile", "/etc/profile.d", "/etc/bash.bashrc",
    "/etc/cron.d",     "/etc/systemd",
};

static const struct {
    const char *globs[8];
    const char *what;
} powerful_sockets[] = {
    {{"*docker*", "*podman*", "*containerd*", "*crio*", "*buildkit*", "*/lxd/*", "*/incus/*"},
     "a container engine's socket, which can run anything outside"},
    {{"*dbus*", "*/bus", "*/systemd/private"},
     "D-Bus or systemd, which can start programs outside"},
    {{"*agent*", "*/keyring/*", "*/gnupg*"}, "an agent's socket, which signs with your keys"},
    {{"*.X11-unix*", "*wayland-*", "*/tmux-*"}, "a display or terminal, which takes keystrokes"},
};

static const char *const usual_sockets[] = {
    "/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
    "/run/dbus/system_bus_socket",
};

static bool glob_matches_text(const char *glob, const char *text)
{
    return glob_matches(glob, text, strlen(text));
}

/* The user's grant that opens this path, or a part of it. NULL if none does, or a denial wins. */
static const struct file_rule *find_user_grant(const struct policy *policy, const char *path,
                                               enum file_op op)
{
    uint32_t needed = op == FILE_OP_READ ? FILE_READ : FILE_WRITE;
    VECTOR_FOR_EACH (rule, &policy->files) {
        bool is_workspace = policy->workspace && !strcmp(rule->pattern.path, policy->workspace);
        if ((rule->origin.is_base && !is_workspace) || !(rule->effects & needed))
            continue;
        bool is_part = !rule->origin.is_base && path_covers(path, rule->pattern.path);
        if (!is_part && !pattern_covers(&rule->pattern, path))
            continue;
        struct file_facts facts = {.path = is_part ? rule->pattern.path : path};
        struct file_verdict verdict = file_check(policy, op, &facts);
        return verdict.error && verdict.rule ? NULL : rule;
    }
    return NULL;
}

static const char *name_of(const struct file_rule *grant)
{
    return grant->origin.is_base ? "the workspace" : grant->origin.text;
}

static void warn_of_credentials(struct policy_builder *builder)
{
    const struct policy *policy = &builder->policy;
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (rule->origin.is_base || !(rule->effects & FILE_READ))
            continue;
        AUTO_FREE char *text = pattern_format(&rule->pattern);
        bool is_work = policy->workspace && path_covers(policy->workspace, text);
        if (!is_work && credential_path_match(text).length)
            builder_warn(builder, WARN_CHECK, "%s: opens %s, which holds credentials",
                         name_of(rule), text);
    }
    for (size_t i = 0; i < ARRAY_SIZE(credential_paths) && policy->real_home; i++) {
        AUTO_RESOLVED struct resolved place =
            resolver_follow_from(&builder->resolver, policy->real_home, credential_paths[i]);
        const struct file_rule *grant =
            place.mode ? find_user_grant(policy, place.path, FILE_OP_READ) : NULL;
        if (grant && !credential_path_match(grant->pattern.path).length)
            builder_warn(builder, WARN_CHECK, "%s: opens %s, which holds credentials",
                         name_of(grant), place.path);
    }
}

/* A start-up file that is missing counts too, because the task could create it. */
static void warn_of_startup_files(struct policy_builder *builder)
{
    const struct file_rule *last = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(startup_paths) && builder->policy.real_home; i++) {
        AUTO_RESOLVED struct resolved place =
            resolver_follow_from(&builder->resolver, builder->policy.real_home, startup_paths[i]);
        const struct file_rule *grant =
            find_user_grant(&builder->policy, place.path, FILE_OP_WRITE);
        if (!grant || grant == last)
            continue;
        builder_warn(builder, WARN_CHECK,
                     "%s: makes %s writable, a start-up file that runs outside", name_of(grant),
                     place.path);
        last = grant;
    }
}

static void warn_of_search_path(struct policy_builder *builder)
{
    const char *variable = getenv("PATH");
    AUTO_FREE char *entries = xstrdup(variable ? variable : "");
    char *rest = entries;
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        if (entry[0] != '/')
            continue;
        AUTO_RESOLVED struct resolved directory = resolver_follow(&builder->resolver, entry);
        const struct file_rule *grant =
            find_user_grant(&builder->policy, directory.path, FILE_OP_WRITE);
        if (grant)
            builder_warn(builder, WARN_CHECK,
                         "%s: makes %s writable, which is on PATH; what the task leaves "
                         "there may run outside",
                         name_of(grant), entry);
    }
}

static bool warn_of_socket(struct policy_builder *builder, const struct origin *origin,
                           const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(powerful_sockets); i++) {
        for (const char *const *glob = powerful_sockets[i].globs; *glob; glob++) {
            if (glob_matches_text(*glob, name)) {
                builder_warn(builder, WARN_CHECK, "%s: %s looks like %s", origin->text, name,
                             powerful_sockets[i].what);
                return true;
            }
        }
    }
    return false;
}

static void warn_of_socket_rule(struct policy_builder *builder, const struct file_rule *rule)
{
    AUTO_FREE char *text = pattern_format(&rule->pattern);
    if (warn_of_socket(builder, &rule->origin, text))
        return;
    AUTO_FREE char *session_bus = xasprintf("/run/user/%u/bus", builder->request->user->uid);
    const char *agent = builder->request->host ? NULL : getenv("SSH_AUTH_SOCK");
    if (agent && agent[0] == '/' && pattern_covers(&rule->pattern, agent))
        builder_warn(builder, WARN_CHECK, "%s: reaches your SSH agent, which signs with your keys",
                     rule->origin.text);
    for (size_t i = 0; i <= ARRAY_SIZE(usual_sockets); i++) {
        const char *path = i < ARRAY_SIZE(usual_sockets) ? usual_sockets[i] : session_bus;
        if (pattern_covers(&rule->pattern, path))
            warn_of_socket(builder, &rule->origin, path);
    }
}

static void warn_of_addresses(struct policy_builder *builder)
{
    VECTOR_FOR_EACH (rule, &builder->policy.addresses) {
        bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&rule->prefix);
        if (rule->deny)
            continue;
        if (rule->prefix_length <= (is_ipv4 ? 96 : 0) + 3)
            builder_warn(builder, WARN_CHECK,
                         "%s: allows %s addresses, so the task can send what it reads anywhere",
                         rule->origin.text,
                         rule->prefix_length % 96 ? "a large part of all" : "all");
        else if (!rule->first_port && IN6_ARE_ADDR_EQUAL(&rule->prefix, &ipv4_loopback))
            builder_warn(builder, WARN_CHECK,
                         "%s: allows every service on this host; name the port", rule->origin.text);
    }
}

static bool is_used(const struct policy *policy, const struct credential *credential)
{
    VECTOR_FOR_EACH (rule, &policy->names)
        if (rule->credential && !strcmp(rule->credential, credential->name))
            return true;
    return false;
}

static void warn_of_names(struct policy_builder *builder)
{
    VECTOR_FOR_EACH (rule, &builder->policy.names) {
        if (rule->wildcard && rule->credential)
            builder_warn(builder, WARN_CHECK, "%s: the credential %s goes to every host below %s",
                         rule->origin.text, rule->credential, rule->name);
        else if (rule->wildcard && !rule->deny && !strchr(rule->name, '.'))
            builder_warn(builder, WARN_CHECK, "%s: allows every name that ends in .%s",
                         rule->origin.text, rule->name);
    }
    VECTOR_FOR_EACH (credential, &builder->policy.credentials)
        if (!is_used(&builder->policy, credential))
            builder_warn(builder, WARN_CHECK, "%s: no rule uses the credential %s",
                         credential->origin.text, credential->name);
}

/* The first variable that looks like a secret and that the rule lets in, or NULL. */
static char *find_secret(const struct env_rule *rule)
{
    if (variable_looks_secret(rule->name) || !strcmp(rule->name, "*"))
        return xstrdup(rule->name);
    for (char **entry = environ; strchr(rule->name, '*') && entry && *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (glob_matches_text(rule->name, name) && variable_looks_secret(name))
            return TAKE_PTR(name);
    }
    return NULL;
}

static void warn_of_variables(struct policy_builder *builder)
{
    VECTOR_FOR_EACH (rule, &builder->policy.env) {
        AUTO_FREE char *name = rule->origin.is_base ? NULL : find_secret(rule);
        if (name)
            builder_warn(builder, WARN_CHECK,
                         "%s: %s may hold a secret, which the task can then read; under "
                         "credentials it would stay outside",
                         rule->origin.text, name);
    }
}

void warn_of_wide_grants(struct policy_builder *builder)
{
    warn_of_credentials(builder);
    warn_of_startup_files(builder);
    if (!builder->request->host)
        warn_of_search_path(builder);
    VECTOR_FOR_EACH (rule, &builder->policy.files)
        if (rule->effects & FILE_CONNECT)
            warn_of_socket_rule(builder, rule);
    VECTOR_FOR_EACH (rule, &builder->policy.abstract_sockets)
        if (!rule->deny)
            warn_of_socket(builder, &rule->origin, rule->name);
    warn_of_addresses(builder);
    warn_of_names(builder);
    warn_of_variables(builder);
}
