/* Finding the program of --ask-with, and checking that no task can change it. */
#include <string.h>

#include "base/cleanup.h"
#include "engine/spawn.h"
#include "policy/pattern.h"
#include "policy/resolver.h"
#include "sandbox/ask/program.h"
#include "sandbox/program.h"

/* A restriction within a grant does not count: an earlier run may not have had it. */
static bool is_granted(const struct policy *policy, const char *path)
{
    VECTOR_FOR_EACH (rule, &policy->files)
        if (rule->effects & FILE_WRITE && pattern_covers(&rule->pattern, path))
            return true;
    return false;
}

/* The object, or a symlink on the way to it, if a task can change that; else NULL. */
static const char *find_writable(const struct policy *policy, const struct resolved *object)
{
    VECTOR_FOR_EACH (link, &object->links)
        if (is_granted(policy, *link))
            return *link;
    struct stat status;
    bool may_be_linked = policy->allow_linked_writes && stat(object->path, &status) == 0 &&
                         S_ISREG(status.st_mode) && status.st_nlink > 1;
    return may_be_linked || is_granted(policy, object->path) ? object->path : NULL;
}

static struct resolved resolve(const char *directory, const char *path)
{
    AUTO(resolver_free) struct resolver resolver = {0};
    return resolver_follow_from(&resolver, directory, path);
}

static int refuse_if_writable(const char *name, const struct policy *policy,
                              const struct resolved *object, struct error *error)
{
    const char *place = find_writable(policy, object);
    if (!place)
        return 0;
    return error_set(error, EACCES,
                     "--ask-with %s: the command could change %s, and so run code outside the "
                     "sandbox; keep it out of the workspace and of every --write",
                     name, place);
}

/* A missing directory could be made by a task, as in /tmp. */
static void narrow_search(string_list *search, const struct policy *policy)
{
    string_list kept = {0};
    VECTOR_FOR_EACH (entry, search) {
        AUTO_RESOLVED struct resolved directory = resolve("/", *entry);
        if (**entry == '/' && S_ISDIR(directory.mode) && !find_writable(policy, &directory))
            string_list_add(&kept, *entry);
    }
    string_list_free(search);
    *search = kept;
}

int ask_program_check(struct ask_program *program, const struct policy *policy, struct error *error)
{
    AUTO_FREE char *path = xstrdup_or_null(program->path);
    /* The kernel follows at most this many interpreters. */
    for (int depth = 0; path && depth <= 5; depth++) {
        AUTO_RESOLVED struct resolved file = resolve("/", path);
        int result = refuse_if_writable(program->name, policy, &file, error);
        if (result < 0)
            return result;
        if (!S_ISREG(file.mode))
            return error_set(error, ENOENT, "--ask-with %s: there is no program at %s",
                             program->name, path);
        free(path);
        path = program_find_interpreter(file.path);
    }
    narrow_search(&program->search, policy);
    return 0;
}

int ask_program_find(const char *name, const struct policy *policy, struct ask_program *out,
                     struct error *error)
{
    const char *search = getenv("PATH");
    AUTO_FREE char *found = spawn_find_program(name, search);
    if (!found)
        return error_set(error, ENOENT,
                         "--ask-with %s: no such program is on PATH; it takes one program, "
                         "without arguments",
                         name);
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO_RESOLVED struct resolved file = resolve(directory ? directory : "/", found);
    int result = refuse_if_writable(name, policy, &file, error);
    if (result < 0)
        return result;
    if (access(file.path, X_OK) < 0)
        return error_errno(error, "--ask-with %s: cannot run %s", name, file.path);
    *out = (struct ask_program){.name = name, .path = xstrdup(file.path)};
    AUTO_FREE char *entries = xstrdup(search ? search : "/usr/bin:/bin");
    for (char *rest = entries; rest;)
        string_list_add(&out->search, strsep(&rest, ":"));
    return ask_program_check(out, policy, error);
}

void ask_program_free(struct ask_program *program)
{
    free(program->path);
    string_list_free(&program->search);
    *program = (struct ask_program){0};
}
