#include "workspace/outside_program.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/program_path.h"
#include "policy/pattern.h"
#include "policy/resolver.h"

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

static int refuse_if_writable(const char *label, const struct policy *policy,
                              const struct resolved *object, struct error *error)
{
    const char *place = find_writable(policy, object);
    if (!place)
        return 0;
    return error_set(error, EACCES,
                     "%s: the command could change %s, and so run code outside the "
                     "sandbox; keep it out of the workspace and of every --write",
                     label, place);
}

/* A task can add names to /tmp, so it can fill that directory, or make a missing one there. */
static bool can_fill(const struct policy *policy, const struct resolved *place)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        const char *shared = rule->pattern.path;
        if (!(rule->effects & FILE_SHARED) || !path_covers(shared, place->path))
            continue;
        const char *rest = place->path + strlen(shared);
        if (!*rest)
            return true;
        AUTO_FREE char *top =
            xstrndup(place->path, (size_t)(strchrnul(rest + 1, '/') - place->path));
        if (access(top, F_OK) < 0)
            return true;
    }
    return find_writable(policy, place);
}

/* A missing directory could be made by a task, as in /tmp. */
static void narrow_search(string_list *search, const struct policy *policy)
{
    string_list kept = {0};
    VECTOR_FOR_EACH (entry, search) {
        AUTO_RESOLVED struct resolved directory = resolve("/", *entry);
        if (**entry == '/' && S_ISDIR(directory.mode) && !can_fill(policy, &directory))
            string_list_add(&kept, *entry);
    }
    string_list_free(search);
    *search = kept;
}

/* Paths stand in lists, in options and in file: URLs, and may hold a space themselves. */
static bool names_writable(const struct policy *policy, const char *value)
{
    static const char separators[] = ":;,= \t\n\"'";
    static const char *const endings[] = {separators, ":\"'"};
    for (const char *at = value; (at = strchr(at, '/')); at++) {
        bool is_host = at[1] == '/' && at[2] != '/';
        if (is_host || (at > value && !strchr(separators, at[-1])))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
            AUTO_FREE char *path = xstrndup(at, strcspn(at, endings[i]));
            AUTO_RESOLVED struct resolved place = resolve("/", path);
            if (can_fill(policy, &place))
                return true;
        }
    }
    return false;
}

/* PYTHONPATH, NODE_OPTIONS, BASH_ENV and many others would have it load a task's code. */
static void withhold_variables(struct outside_program *program, const struct policy *policy)
{
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        bool is_replaced = !strcmp(name, "PATH") || !strcmp(name, "PWD") || !strcmp(name, "OLDPWD");
        if (!is_replaced && !string_list_has(&program->withheld, name) &&
            names_writable(policy, *entry + strlen(name)))
            string_list_add(&program->withheld, name);
    }
}

int outside_program_check(struct outside_program *program, const struct policy *policy,
                          struct error *error)
{
    AUTO_FREE char *path = xstrdup_or_null(program->path);
    /* The kernel follows at most this many interpreters. */
    for (int depth = 0; path && depth <= 5; depth++) {
        AUTO_RESOLVED struct resolved file = resolve("/", path);
        int result = refuse_if_writable(program->label, policy, &file, error);
        if (result < 0)
            return result;
        if (!S_ISREG(file.mode))
            return error_set(error, ENOENT, "%s: there is no program at %s", program->label, path);
        free(path);
        path = program_find_interpreter(file.path);
    }
    narrow_search(&program->search, policy);
    if (program->variables == OUTSIDE_SAFE_VARIABLES)
        withhold_variables(program, policy);
    return 0;
}

int outside_program_check_argument(const struct outside_program *program,
                                   const struct policy *policy, const char *argument,
                                   struct error *error)
{
    const char *equals = *argument == '-' ? strchr(argument, '=') : NULL;
    const char *path = equals ? equals + 1 : argument;
    if (!strchr(path, '/'))
        return 0;
    AUTO_RESOLVED struct resolved file = resolve("/", path);
    return refuse_if_writable(program->label, policy, &file, error);
}

/* An empty PATH would stand for the current directory, so that gives NULL. */
static char *join_search(const string_list *search)
{
    struct buffer joined = {0};
    VECTOR_FOR_EACH (entry, search)
        buffer_printf(&joined, "%s%s", joined.length ? ":" : "", *entry);
    return joined.length ? buffer_take(&joined) : NULL;
}

int outside_program_find(const struct outside_lookup *lookup, const struct policy *policy,
                         struct outside_program *out, struct error *error)
{
    const char *search = getenv("PATH");
    *out = (struct outside_program){.label = xstrdup(lookup->label),
                                    .name = xstrdup(lookup->name),
                                    .variables = lookup->variables};
    AUTO_FREE char *entries = xstrdup(search ? search : "/usr/bin:/bin");
    for (char *rest = entries; rest;)
        string_list_add(&out->search, strsep(&rest, ":"));
    narrow_search(&out->search, policy);
    AUTO_FREE char *safe = join_search(&out->search);
    AUTO_FREE char *found =
        program_find_on_path(lookup->name, lookup->skips_writable ? safe : search);
    if (!found)
        return error_set(error, ENOENT, "%s: no such program is on PATH%s", out->label,
                         lookup->advice ? lookup->advice : "");
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO_RESOLVED struct resolved file = resolve(directory ? directory : "/", found);
    int result = refuse_if_writable(out->label, policy, &file, error);
    if (result < 0)
        return result;
    if (access(file.path, X_OK) < 0)
        return error_errno(error, "%s: cannot run %s", out->label, file.path);
    out->path = xstrdup(file.path);
    return outside_program_check(out, policy, error);
}

static bool set_variables(const struct outside_program *program, const struct account *user)
{
    if (program->variables == OUTSIDE_NO_VARIABLES)
        (void)clearenv();
    VECTOR_FOR_EACH (name, &program->withheld)
        (void)unsetenv(*name);
    /* Under sudo these are root's, and a tool would not find the user's login. */
    if (!user->is_self &&
        (setenv("HOME", user->home ? user->home : "/", 1) < 0 ||
         setenv("USER", user->name, 1) < 0 || setenv("LOGNAME", user->name, 1) < 0))
        return false;
    AUTO_FREE char *search = join_search(&program->search);
    return setenv("PWD", "/", 1) == 0 && unsetenv("OLDPWD") == 0 &&
           (search ? setenv("PATH", search, 1) : unsetenv("PATH")) == 0;
}

/* It starts in / because interpreters load code from the current directory. */
static _Noreturn void become_program(const struct outside_program *program,
                                     const struct account *user, char *const *arguments,
                                     const int streams[STDIO_COUNT], pid_t launcher)
{
    struct error error;
    sigset_t none;
    sigemptyset(&none);
    /* seteuid(2) undoes any account_assume, which would keep account_become from working. */
    if (setsid() < 0 || dup2(streams[STDERR_FILENO], STDERR_FILENO) < 0 ||
        dup2(streams[STDIN_FILENO], STDIN_FILENO) < 0 ||
        dup2(streams[STDOUT_FILENO], STDOUT_FILENO) < 0 || close_range(STDIO_COUNT, ~0U, 0) < 0 ||
        chdir("/") < 0 || !set_variables(program, user) ||
        (!user->is_self && seteuid(getuid()) < 0)) {
        error_format_errno(&error, "cannot prepare its process");
    } else if (user->is_self || account_become(user, &error) == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher)
            _exit(EXIT_CANNOT_RUN);
        (void)sigprocmask(SIG_SETMASK, &none, NULL);
        execv(program->path, arguments);
        error_format_errno(&error, "cannot run %s", program->path);
    }
    (void)dprintf(STDERR_FILENO, "%s", error.text);
    _exit(EXIT_CANNOT_RUN);
}

pid_t outside_program_start(const struct outside_program *program, const struct account *user,
                            char *const *arguments, const int streams[STDIO_COUNT])
{
    pid_t launcher = getpid();
    pid_t pid = fork();
    if (pid == 0)
        become_program(program, user, arguments, streams, launcher);
    return pid;
}

void outside_program_kill(pid_t pid)
{
    /* The process first, which may not have made its group yet. */
    (void)kill(pid, SIGKILL);
    (void)kill(-pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

void outside_program_free(struct outside_program *program)
{
    free(program->label);
    free(program->name);
    free(program->path);
    string_list_free(&program->search);
    string_list_free(&program->withheld);
    *program = (struct outside_program){0};
}
