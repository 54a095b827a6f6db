#include "cli/options.h"

#include <stddef.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/name.h"
#include "base/suggest.h"
#include "base/text.h"
#include "policy/read/keys.h"

enum option_kind {
    OPTION_POLICY, /* handed to the policy's loader */
    OPTION_TEXT,
    OPTION_SWITCH,
    OPTION_ASK_WITH,
    OPTION_KEEP_FD,
    OPTION_USER,
    OPTION_ENGINE,
};

struct option_row { /* NOLINT(clang-analyzer-optin.performance.Padding): in the help's order */
    const char *name;
    char letter;
    const char *value; /* its name in the help; NULL for a switch */
    enum option_kind kind;
    size_t offset; /* of its field in struct options */
    const char *help;
};

#define POLICY OPTION_POLICY, 0
#define TEXT(field) OPTION_TEXT, offsetof(struct options, field)
#define SWITCH(field) NULL, OPTION_SWITCH, offsetof(struct options, field)

/* The flags of policy keys are in policy/read/keys.c. They come between these two tables. */
static const struct option_row first_rows[] = {
    {"--policy", 'p', "FILE", POLICY, "add a policy file"},
    {"--profile", 0, "NAME", POLICY, "add node, python or another of 'bpfsbx help profiles'"},
    {"--workspace", 'w', "DIR", TEXT(request.workspace),
     "the writable directory (default: this repository)"},
};

static const struct option_row last_rows[] = {
    {"--ask-with", 0, "PROGRAM", OPTION_ASK_WITH, 0,
     "--ask, and have this answer: status 0 allows"},
    {"--keep-fd", 0, "N", OPTION_KEEP_FD, 0, "hand the command this descriptor"},
    {"--snapshot", 0, SWITCH(request.takes_snapshot), "record the workspace, for diff and undo"},
    {"--explain", 0, SWITCH(explain), "report refused reads too, where that costs time"},
    {"--audit", 0, SWITCH(audit), "block nothing, and log what would be denied"},
    {"--log", 0, "FILE", TEXT(request.log_path), "append decisions as JSON lines"},
    {"--log-allowed", 0, SWITCH(log_allowed), "log allowed decisions too"},
    {"--fail-on-denial", 0, SWITCH(fail_on_denial), "exit 123 if it succeeded despite a denial"},
    {"--user", 0, "NAME|UID", OPTION_USER, 0, "run as this user (root only)"},
    {"--name", 0, "NAME", TEXT(name), "the sandbox's name"},
    {"--in", 0, "NAME", TEXT(in), NULL},
    {"--idle", 0, "TIME", TEXT(idle), NULL},
    {"--foreground", 0, SWITCH(foreground), NULL},
    {"--engine", 0, "ENGINE", OPTION_ENGINE, 0, "auto (default), bpf or landlock"},
    {"--best-effort", 0, SWITCH(best_effort), "run although some rule cannot be enforced"},
    {"--quiet", 'q', SWITCH(quiet), "print no summary of denials"},
    {"--json", 0, SWITCH(json), NULL},
    {"--help", 'h', SWITCH(help), "show this help"},
};

static VECTOR(struct option_row) rows;

static void gather_rows(void)
{
    rows.count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(first_rows); i++)
        *VECTOR_PUSH(&rows) = first_rows[i];
    for (const struct policy_key *key = policy_keys; key->section; key++)
        if (key->flag)
            *VECTOR_PUSH(&rows) =
                (struct option_row){key->flag, 0, key->value_name, POLICY, key->help};
    for (size_t i = 0; i < ARRAY_SIZE(last_rows); i++)
        *VECTOR_PUSH(&rows) = last_rows[i];
}

static int choose_engine(const char *value, struct options *options, struct error *error)
{
    static const char *const engines[] = {
        [KIND_AUTO] = "auto", [KIND_BPF] = "bpf", [KIND_LANDLOCK] = "landlock", NULL};
    for (unsigned engine = 0; engines[engine]; engine++) {
        if (!strcmp(value, engines[engine])) {
            options->engine = (enum engine_kind)engine;
            return 0;
        }
    }
    AUTO_FREE char *advice = suggest_choice(value, engines);
    return error_set(error, EINVAL, "there is no engine \"%s\"; %s", value, advice);
}

static int apply(const struct option_row *row, const char *value, struct options *options,
                 struct error *error)
{
    void *field = (char *)options + row->offset;
    switch (row->kind) {
    case OPTION_POLICY:
        *VECTOR_PUSH(&options->request.flags) = (struct policy_flag){row->name, value};
        return 0;
    case OPTION_TEXT:
        *(const char **)field = value;
        return 0;
    case OPTION_SWITCH:
        *(bool *)field = true;
        return 0;
    case OPTION_ASK_WITH:
        options->ask_with = value;
        *VECTOR_PUSH(&options->request.flags) = (struct policy_flag){"--ask", ""};
        return 0;
    case OPTION_KEEP_FD:
        string_list_add(&options->kept_fds, value);
        return 0;
    case OPTION_USER:
        account_free(&options->user);
        return account_find(value, &options->user, error);
    case OPTION_ENGINE:
        return choose_engine(value, options, error);
    }
    return -EINVAL;
}

static int refuse_unknown(const char *word, struct error *error)
{
    AUTO_FREE const char **names = xcalloc(rows.count + 1, sizeof(*names));
    for (size_t i = 0; i < rows.count; i++)
        names[i] = rows.items[i].name + 2;
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    const char *nearest = suggest_nearest(name + strspn(name, "-"), names);
    if (nearest)
        return error_set(error, EINVAL, "unknown option %s; did you mean --%s?", name, nearest);
    return error_set(error, EINVAL, "unknown option %s; --help lists the options", name);
}

/* Sets attached to a value in the same word, as in --read=PATH or -pFILE, or to NULL. */
static const struct option_row *find_row(const char *word, const char **attached)
{
    size_t length = strcspn(word, "=");
    VECTOR_FOR_EACH (row, &rows) {
        if (!strncmp(word, row->name, length) && !row->name[length]) {
            *attached = word[length] ? word + length + 1 : NULL;
            return row;
        }
        if (word[1] == row->letter && (row->value || !word[2])) {
            *attached = word[2] ? word + 2 : NULL;
            return row;
        }
    }
    return NULL;
}

/* Moves past one option and its value. */
static int take_option(char ***words, struct options *options, struct error *error)
{
    const char *word = *(*words)++;
    const char *value = NULL;
    const struct option_row *row = find_row(word, &value);
    if (!row)
        return refuse_unknown(word, error);
    string_list_add(&options->given, row->name);
    if (!row->value)
        return value ? error_set(error, EINVAL, "%s takes no value", row->name)
                     : apply(row, "", options, error);
    if (!value && **words && !text_starts_with(**words, "--"))
        value = *(*words)++;
    if (!value || !*value)
        return error_set(error, EINVAL, "%s needs a value; write %s %s", row->name, row->name,
                         row->value);
    return apply(row, value, options, error);
}

bool options_is_sandbox_name(const char *name)
{
    return name_is_valid(name);
}

static struct account copy_account(const struct account *account)
{
    struct account copy = *account;
    copy.name = xstrdup(account->name);
    copy.home = account->home ? xstrdup(account->home) : NULL;
    copy.shell = xstrdup(account->shell);
    copy.groups = xcalloc(account->group_count, sizeof(gid_t));
    if (account->group_count)
        memcpy(copy.groups, account->groups, account->group_count * sizeof(gid_t));
    return copy;
}

static int choose_accounts(struct options *options, struct error *error)
{
    int result = account_of_caller(&options->caller, error);
    if (result)
        return result;
    if (!options->user.name)
        options->user = copy_account(&options->caller);
    if (getuid() != 0 && options->user.uid != getuid())
        return error_set(error, EPERM, "only root may act as another user; drop --user %s",
                         options->user.name);
    options->request.user = &options->user;
    return 0;
}

int options_parse(int argc, char **argv, struct options *out, struct error *error)
{
    gather_rows();
    *out = (struct options){0};
    char **words = argv + (argc > 0);
    int result = 0;
    while (!result && *words && (*words)[0] == '-' && (*words)[1] && strcmp(*words, "--") != 0)
        result = take_option(&words, out, error);
    out->operands = words + (*words && !strcmp(*words, "--"));
    if (!result && out->name && !options_is_sandbox_name(out->name))
        result = error_set(error, EINVAL, "\"%s\" cannot name a sandbox; " NAME_ADVICE, out->name);
    /* Looking the user up would be a good part of the time that `exec --in` takes. */
    if (!result && (!out->in || getuid() == 0))
        result = choose_accounts(out, error);
    if (result)
        options_free(out);
    return result;
}

void options_free(struct options *options)
{
    free(options->request.flags.items);
    string_list_free(&options->kept_fds);
    string_list_free(&options->given);
    account_free(&options->caller);
    account_free(&options->user);
    *options = (struct options){0};
}

int options_refuse(const struct options *options, const char *command, const char *const *names,
                   struct error *error)
{
    for (; *names; names++)
        if (string_list_has(&options->given, *names))
            return error_set(error, EINVAL, "%s has no %s", command, *names);
    return 0;
}

int options_refuse_staying(const struct options *options, const char *command, struct error *error)
{
    static const char *const names[] = {"--in", "--idle", "--foreground", NULL};
    return options_refuse(options, command, names, error);
}

int options_load_policy(const struct options *options, struct policy *out, struct error *error)
{
    struct policy_request request = options->request;
    request.user = &options->user;
    if (!request.run_directory)
        request.run_directory = "/tmp/bpfsbx.XXXXXX";
    int result = account_assume(&options->caller, error);
    if (!result)
        result = policy_load(&request, out, error);
    account_resume(&options->caller);
    return result;
}

/* A log, a count of denials or a list of allowed reads would be untrue if reads went unseen. */
bool options_explain_reads(const struct options *options, const struct policy *policy)
{
    return options->explain || options->audit || policy->log_path || options->log_allowed ||
           options->fail_on_denial;
}

void options_print_help(void)
{
    gather_rows();
    VECTOR_FOR_EACH (row, &rows) {
        if (!row->help)
            continue;
        AUTO_FREE char *usage = xasprintf("%s %s", row->name, row->value ? row->value : "");
        if (row->letter)
            printf("  -%c, %-19s %s\n", row->letter, usage, row->help);
        else
            printf("      %-19s %s\n", usage, row->help);
    }
}
