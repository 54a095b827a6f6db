#include "workspace/git/scripts.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

enum {
    MAX_SHELLS = 4, /* `sh -c` inside `sh -c` */
    MAX_SCRIPTS = 256,
};

/* What the next word of a simple command is. */
enum role {
    ROLE_PROGRAM,
    ROLE_SUBCOMMAND,
    ROLE_SCRIPT,
    ROLE_SHELL_TEXT,
    ROLE_DIRECTORY,
    ROLE_ARGUMENT,
};

struct interpreter {
    const char *names;
    const char *script_option; /* NULL if the script is the first operand */
    const char *text_options;  /* after these comes code or a module's name, and no script */
    bool is_shell;
};

struct scan {
    string_list *out;
    bool takes_arguments;
    unsigned depth;
    enum role role;
    const struct interpreter *interpreter;
    char *directory; /* where `cd` has led, or NULL */
};

static const struct interpreter interpreters[] = {
    {"@(sh|bash|dash|ash|ksh|zsh|fish|.|source)", NULL, "-?([a-z])?([a-z])c?([a-z])", true},
    {"@(python|pypy)?([23]*)", NULL, "-[cm]*", false},
    {"@(perl|ruby|lua|Rscript|tclsh|pwsh)", NULL, "-?([a-z])?([a-z])[eE]", false},
    {"@(node|nodejs|deno|bun|tsx|ts-node|php)", NULL, "@(-[ep]|--eval)", false},
    {"@(?([gm])awk|sed|make)", "-f", "", false},
    {"java", "-jar", "", false},
    {"ssh", "-F", "", false}, /* its configuration can name commands */
};

/* A program's name still follows these: keywords, wrappers, options, numbers and assignments. */
static const char before_program[] =
    "@(!|{|if|then|elif|else|while|until|do|exec|command|time|env|nice|nohup|timeout|xargs|sudo|"
    "npx|uvx|-*|[0-9]?([0-9])?([0-9])?([smh])|*=*)";

/* The expansions whose value is known. Git starts a command at the worktree's top. */
static const char *const expansions[][2] = {
    {"$HOME", "~"},
    {"${HOME}", "~"},
    {"$PWD", "."},
    {"${PWD}", "."},
    {"$(pwd)", "."},
    {"$(git rev-parse --show-toplevel)", "."},
    {"`git rev-parse --show-toplevel`", "."},
    {"$(git rev-parse --git-dir)", ".git"},
    {"$GIT_DIR", ".git"},
    {"${GIT_DIR}", ".git"},
};

static void scan_command(struct scan *outer, const char *text);

static bool matches(const char *pattern, const char *word)
{
    /* An extended pattern takes more than linear time, and no name that matters is long. */
    AUTO_FREE char *start = xstrndup(word, 64);
    return fnmatch(pattern, start, FNM_EXTMATCH) == 0;
}

static char *locate(const struct scan *scan, const char *word)
{
    return path_join(scan->directory && !strchr("/~", *word) ? scan->directory : "", word);
}

static void add_script(struct scan *scan, const char *word)
{
    AUTO_FREE char *path = locate(scan, word);
    if (!strpbrk(path, "$*?") && scan->out->count < MAX_SCRIPTS)
        string_list_add(scan->out, path);
}

static enum role take_program(struct scan *scan, const char *word)
{
    if (matches(before_program, word) || matches("/*/env", word))
        return ROLE_PROGRAM;
    if (strchr(word, '/'))
        add_script(scan, word);
    if (!strcmp(word, "cd"))
        return ROLE_DIRECTORY;
    scan->interpreter = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
        if (matches(interpreters[i].names, path_name(word)))
            scan->interpreter = &interpreters[i];
    if (!scan->interpreter)
        return ROLE_SUBCOMMAND;
    return scan->interpreter->script_option ? ROLE_ARGUMENT : ROLE_SCRIPT;
}

static enum role take_script(struct scan *scan, const char *word)
{
    if (matches(scan->interpreter->text_options, word))
        return scan->interpreter->is_shell ? ROLE_SHELL_TEXT : ROLE_ARGUMENT;
    if (matches("@(-*|run|pipefail)", word))
        return ROLE_SCRIPT;
    add_script(scan, word);
    return ROLE_ARGUMENT;
}

static enum role take_word(struct scan *scan, const char *word)
{
    const char *option = scan->interpreter ? scan->interpreter->script_option : NULL;
    switch (scan->role) {
    case ROLE_PROGRAM:
        return take_program(scan, word);
    case ROLE_SCRIPT:
        return take_script(scan, word);
    case ROLE_SHELL_TEXT:
        scan_command(scan, word);
        break;
    case ROLE_DIRECTORY: {
        char *directory = locate(scan, word);
        free(scan->directory);
        scan->directory = xstrndup(directory, PATH_MAX);
        free(directory);
        break;
    }
    case ROLE_SUBCOMMAND:
        /* As in `uv run` and `bundle exec`. */
        return matches("@(run|exec)", word) ? ROLE_PROGRAM : ROLE_ARGUMENT;
    case ROLE_ARGUMENT:
        return option && !strcmp(word, option) ? ROLE_SCRIPT : ROLE_ARGUMENT;
    }
    return ROLE_ARGUMENT;
}

static bool take_expansion(const char **at, struct buffer *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(expansions); i++) {
        size_t length = strlen(expansions[i][0]);
        if (text_starts_with(*at, expansions[i][0]) && !isalnum((unsigned char)(*at)[length])) {
            buffer_add_text(word, expansions[i][1]);
            *at += length;
            return true;
        }
    }
    return false;
}

/* Reads up to a space or an operator, and removes the quotes. */
static const char *read_word(const char *at, struct buffer *word)
{
    char quote = '\0';
    while (*at) {
        if (quote != '\'' && !word->length && take_expansion(&at, word))
            continue;
        if (!quote && strchr(" \t\n;&|()`<>", *at))
            break;
        char character = *at++;
        if (character == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", character))
            quote = character;
        else if (character == '\\' && quote != '\'' && *at)
            buffer_add_char(word, *at++);
        else
            buffer_add_char(word, character);
    }
    return at;
}

static void scan_command(struct scan *outer, const char *text)
{
    struct scan scan = {
        outer->out, outer->takes_arguments,           outer->depth + 1, ROLE_PROGRAM,
        NULL,       xstrdup_or_null(outer->directory)};
    for (const char *at = text; scan.depth <= MAX_SHELLS && *(at += strspn(at, " \t"));) {
        bool is_redirection = strchr("<>", *at) != NULL;
        const char *start = at + (is_redirection ? strspn(at, "<>& \t") : 0);
        AUTO_BUFFER struct buffer word = {0};
        at = read_word(start, &word);
        if (is_redirection)
            continue;
        if (at == start) {
            /* What follows `$(...)` with no space is the rest of a word whose start is unknown. */
            scan.role = at[0] == ')' && at[1] == '/' ? ROLE_ARGUMENT : ROLE_PROGRAM;
            scan.interpreter = NULL;
            at++;
        } else if (word.length) {
            if (scan.takes_arguments && strchr(word.data, '/'))
                add_script(&scan, word.data);
            scan.role = take_word(&scan, word.data);
        }
    }
    free(scan.directory);
}

void git_scripts_find(const char *command, bool takes_arguments, string_list *out)
{
    scan_command(&(struct scan){.out = out, .takes_arguments = takes_arguments}, command);
}
