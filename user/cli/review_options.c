#include "cli/review_options.h"

#include <string.h>

#include "base/account.h"
#include "base/cleanup.h"
#include "base/name.h"
#include "base/path.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "policy/read/home_paths.h"

static int take_word(const char *word, const char *const *switches, struct review_options *out,
                     struct error *error)
{
    for (size_t i = 0; switches[i]; i++)
        if (!strcmp(word, switches[i]))
            return out->given[i] = true;
    if (*word == '-' && command_is_help(word))
        return out->help = true;
    if (*word == '-') {
        AUTO_FREE char *advice = suggest_choice(word, switches);
        return error_set(error, EINVAL, "unknown option %s; %s", word, advice);
    }
    if (out->name || !name_is_valid(word))
        return error_set(error, EINVAL, "%s is not a sandbox's name; put -- before paths", word);
    out->name = word;
    return 0;
}

static int find_store(struct review_options *out, struct error *error)
{
    AUTO(account_free) struct account caller = {0};
    int result = account_of_caller(&caller, error);
    if (result < 0 || (!caller.is_self && (result = account_become(&caller, error)) < 0))
        return result;
    const char *state = caller.is_self ? getenv("XDG_STATE_HOME") : NULL;
    const char *home = caller.is_self ? getenv("HOME") : NULL;
    home = home && *home == '/' ? home : caller.home;
    if (state && *state == '/')
        out->store = path_join(state, "bpfsbx/" SNAPSHOT_FOLDER);
    else if (home)
        out->store = path_join(home, ".local/state/bpfsbx/" SNAPSHOT_FOLDER);
    return out->store ? 0 : error_set(error, ENOENT, "you have no home; set XDG_STATE_HOME");
}

int review_options_parse(char **argv, const char *const *switches, struct review_options *out,
                         struct error *error)
{
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++)
        if (take_word(*argv, switches, out, error) < 0)
            return -EINVAL;
    out->paths = argv + (*argv != NULL);
    return out->help ? 0 : find_store(out, error);
}

/* By its text alone, since it may be gone, or be a symlink now. */
static char *normalize(const char *path)
{
    AUTO_FREE char *parts = xstrdup(path);
    AUTO_BUFFER struct buffer out = {0};
    for (char *rest = parts; rest;) {
        const char *part = strsep(&rest, "/");
        if (!strcmp(part, "..") && out.length)
            buffer_truncate(&out, (size_t)(strrchr(out.data, '/') - out.data));
        else if (*part && strcmp(part, ".") != 0 && strcmp(part, "..") != 0)
            buffer_printf(&out, "/%s", part);
    }
    return xstrdup(out.length ? out.data : "/");
}

int review_options_open(struct review_options *options, struct review *out, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    int result =
        review_open(options->store, options->name, directory ? directory : "/", out, error);
    if (result < 0)
        return result;
    const char *workspace = out->snapshot->workspace;
    for (char **path = options->paths; *path; path++) {
        AUTO_FREE char *joined = path_from(
            directory && path_covers(workspace, directory) ? directory : workspace, *path);
        AUTO_FREE char *whole = normalize(joined);
        if (!**path || !path_covers(workspace, whole))
            return error_set(error, EINVAL, "\"%s\" is not in the workspace %s", *path, workspace);
        string_list_add(&options->below, path_below(workspace, whole));
    }
    return 0;
}

void review_options_free(struct review_options *options)
{
    string_list_free(&options->below);
    free(options->store);
}
