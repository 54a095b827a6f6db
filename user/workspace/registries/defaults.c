#include "workspace/registries/defaults.h"

#include <string.h>

#include "base/text.h"
#include "workspace/outside_output.h"
#include "workspace/registries/cargo_cache.h"

/* The default index keeps its files on a second host, which pip also knows. */
#define PIP_SCRIPT                                                                                 \
    "from pip._internal.commands import create_command\n"                                          \
    "from pip._internal.models.index import PyPI\n"                                                \
    "o = create_command('download').parse_args([])[0]\n"                                           \
    "print(o.index_url, *o.extra_index_urls)\n"                                                    \
    "if o.index_url == PyPI.simple_url: print('https://' + PyPI.file_storage_domain)\n"

static const struct question {
    const char *profile;
    const char *words[9];
    const char *marker; /* ask only if the workspace has this file; or NULL */
    const char *after;  /* the URL follows this in a message, maybe of failure; or NULL */
    bool is_fallback;   /* ask only if the questions just above got no answer */
    bool is_host;       /* the answer's first word is a host's name, or "off" */
} questions[] = {
    {"node", .words = {"npm", "config", "get", "registry", "--logs-max=0", "--no-update-notifier"}},
    {"node", {"pnpm", "config", "get", "registry"}, .is_fallback = true},
    {"node", {"yarn", "config", "get", "registry"}, .marker = "yarn.lock"},
    {"node", {"yarn", "config", "get", "npmRegistryServer"}, "yarn.lock", .is_fallback = true},
    {"python", .words = {"python3", "-I", "-c", PIP_SCRIPT}},
    /* The interpreters that uv installs have pip. uv itself names only the index. */
    {"python",
     {"uv", "run", "--no-project", "--offline", "python", "-I", "-c", PIP_SCRIPT},
     .is_fallback = true},
    {"python", {"uv", "pip", "install", "--help"}, .after = "<DEFAULT_INDEX>", .is_fallback = true},
    /* Cargo prints its index only when a download fails, as it does through a proxy of no kind. */
    {"rust",
     {"cargo", "info", "--color=never", "--config=http.proxy='none://none'", "--config=net.retry=0",
      "--registry=crates-io", "bpfsbx-none"},
     .after = "failed to download from `"},
    {"go", .words = {"go", "env", "GOPROXY"}},
    {"go", {"go", "env", "GOSUMDB"}, .is_host = true},
    /* Maven prints a repository only when it cannot get something from it. */
    {"java", {"mvn", "--offline", "--batch-mode", "bpfsbx:none:0:none"}, .after = "Cannot access "},
};

static void read_answer(const struct question *question, const char *text, string_list *urls)
{
    if (question->is_host) {
        int length = (int)strcspn(text, "+ \n");
        if (memchr(text, '.', (size_t)length))
            *VECTOR_PUSH(urls) = xasprintf("https://%.*s", length, text);
        return;
    }
    if (question->after && !(text = strstr(text, question->after)))
        return;
    text += question->after ? strlen(question->after) : 0;
    AUTO_FREE char *words = xstrndup(text, strcspn(text, question->after ? ")`" : ""));
    for (char *rest = words; rest;) {
        const char *word = strsep(&rest, " \t\r\n,|(<>");
        if (text_starts_with(word, "https://") || text_starts_with(word, "http://"))
            string_list_add(urls, word);
    }
}

static int ask(struct policy_builder *builder, const struct question *question, string_list *urls,
               struct error *error)
{
    const char *name = question->words[0];
    AUTO(outside_program_free) struct outside_program program = {0};
    AUTO(string_list_free) string_list arguments = {0};
    AUTO_BUFFER struct buffer text = {0};
    for (const char *const *word = question->words; *word; word++)
        string_list_add(&arguments, *word);
    /* With --user or sudo the variables are not that user's, who could read them from the tool. */
    bool is_self = builder->request->user->is_self;
    struct outside_lookup lookup = {name, name, .skips_writable = true,
                                    .variables =
                                        is_self ? OUTSIDE_SAFE_VARIABLES : OUTSIDE_NO_VARIABLES};
    int result = outside_program_find(&lookup, &builder->policy, &program, error);
    program.answers_on_stderr = question->after != NULL;
    if (result == 0)
        result = outside_output_read(&program, builder->request->user, &arguments, &text, error);
    if (result == 0 || (result == -ECHILD && question->after))
        read_answer(question, buffer_text(&text), urls);
    return result;
}

void registries_ask_tools(struct policy_builder *builder, const char *profile, string_list *urls)
{
    struct error first = {"the tool does not tell"};
    bool has_failed = false;
    size_t known = 0;
    for (const struct question *each = questions; each < questions + ARRAY_SIZE(questions);
         each++) {
        struct error error;
        known = each->is_fallback ? known : urls->count;
        if (strcmp(each->profile, profile) != 0 || urls->count > known ||
            (each->marker &&
             !resolver_mode_of(&builder->resolver, builder->policy.workspace, each->marker)))
            continue;
        if (ask(builder, each, urls, &error) < 0 && !has_failed) {
            first = error;
            has_failed = true;
        }
    }
    if (urls->count && !strcmp(profile, "rust"))
        cargo_cache_find_downloads(builder, urls->items[0], urls);
    if (!urls->count)
        builder_warn(builder, WARN_EXEC,
                     "%s: the default registry for %s is not known (%s); name one in your own "
                     "settings, or allow it with --net",
                     builder->policy.allows_registries.text, profile, first.text);
}
