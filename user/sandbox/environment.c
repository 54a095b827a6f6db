#include "sandbox/environment.h"

#include <string.h>

#include "base/text.h"
#include "policy/pattern.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static void put(string_list *variables, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    VECTOR_FOR_EACH (old, variables) {
        if (!strncmp(*old, assignment, length)) {
            free(*old);
            *old = xstrdup(assignment);
            return;
        }
    }
    string_list_add(variables, assignment);
}

static void set(string_list *variables, const char *name, const char *value)
{
    AUTO_FREE char *assignment = value ? xasprintf("%s=%s", name, value) : NULL;
    if (assignment)
        put(variables, assignment);
}

/* A credential's source stays outside, whatever pattern would pass it. */
static bool is_credential(const struct policy *policy, const char *assignment, size_t length)
{
    VECTOR_FOR_EACH (credential, &policy->credentials)
        if (credential->variable && glob_matches(credential->variable, assignment, length))
            return true;
    return false;
}

static void pass(string_list *variables, const struct environment_options *options,
                 const char *glob)
{
    for (char **assignment = environ; *assignment; assignment++) {
        size_t length = strcspn(*assignment, "=");
        if ((*assignment)[length] && glob_matches(glob, *assignment, length) &&
            (options->audit || !is_credential(options->policy, *assignment, length)))
            put(variables, *assignment);
    }
}

static void set_identity(string_list *variables, const struct environment_options *options)
{
    const struct account *user = options->user;
    set(variables, "USER", user->name);
    set(variables, "LOGNAME", user->name);
    set(variables, "SHELL", user->is_self && getenv("SHELL") ? getenv("SHELL") : user->shell);
    set(variables, "HOME", options->audit ? options->policy->real_home : options->policy->home);
}

static void apply_policy(string_list *variables, const struct environment_options *options)
{
    const struct policy *policy = options->policy;
    AUTO_FREE char *directory = get_current_dir_name();
    set(variables, "PATH", DEFAULT_PATH);
    set(variables, "PWD", directory);
    set(variables, "TMPDIR", policy->temp);
    set_identity(variables, options);
    VECTOR_FOR_EACH (rule, &policy->env) {
        if (rule->value) {
            set(variables, rule->name, rule->value);
            continue;
        }
        pass(variables, options, rule->name);
        /* A pattern such as '*' is not meant to bring back the closed directories. */
        if (strchr(rule->name, '*') && glob_matches(rule->name, "HOME", strlen("HOME")))
            set(variables, "HOME", policy->home);
        if (strchr(rule->name, '*') && glob_matches(rule->name, "TMPDIR", strlen("TMPDIR")))
            set(variables, "TMPDIR", policy->temp);
    }
}

/* Of the policy, only what the user set in so many words applies. */
static void leave_alone(string_list *variables, const struct environment_options *options)
{
    pass(variables, options, "*");
    if (!options->user->is_self)
        set_identity(variables, options);
    VECTOR_FOR_EACH (rule, &options->policy->env)
        if (!rule->origin.is_base && !text_starts_with(rule->origin.text, "profile:"))
            set(variables, rule->name, rule->value);
}

/* Java's options may already hold others, which stay last so that the user's own store wins. */
static void override(string_list *variables, const char *assignment)
{
    static const char java[] = "JAVA_TOOL_OPTIONS=";
    AUTO_FREE char *joined = NULL;
    VECTOR_FOR_EACH (old, variables)
        if (!joined && text_starts_with(*old, java) && text_starts_with(assignment, java))
            joined = xasprintf("%s %s", assignment, *old + strlen(java));
    put(variables, joined ? joined : assignment);
}

string_list environment_build(const struct environment_options *options)
{
    string_list variables = {0};
    if (options->audit)
        leave_alone(&variables, options);
    else
        apply_policy(&variables, options);
    set(&variables, "PWD", options->directory);
    for (char *const *added = options->added; added && *added; added++)
        if (options->audit || !is_credential(options->policy, *added, strcspn(*added, "=")))
            put(&variables, *added);
    if (options->overrides)
        VECTOR_FOR_EACH (assignment, options->overrides)
            override(&variables, *assignment);
    set(&variables, "BPFSBX_SANDBOX", options->sandbox);
    *VECTOR_PUSH(&variables) = NULL;
    variables.count--;
    return variables;
}
