#include "cli/help.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "workspace/load.h"

/* For the commands whose own help has none. */
static const struct {
    const char *command;
    const char *lines;
} examples[] = {
    {"check", "  bpfsbx check -p policy.yaml\n"
              "  bpfsbx check --engine landlock --profile strict\n"
              "  bpfsbx check --config /etc/bpfsbx/host.yaml\n"},
    {"why", "  bpfsbx why read ~/.ssh/id_ed25519\n"
            "  bpfsbx why -p policy.yaml connect api.example.com\n"
            "  bpfsbx why --config /etc/bpfsbx/host.yaml --scope agents write /srv/work\n"},
    {"ps", "  bpfsbx ps\n"},
    {"kill", "  bpfsbx kill tests\n"},
    {"reload", "  bpfsbx reload agent --net docs.example.com\n"
               "  sudo bpfsbx reload\n"},
    {"daemon", "  sudo bpfsbx daemon --config /etc/bpfsbx/host.yaml\n"},
    {"hook", "  sudo bpfsbx hook --ping\n"},
    {"doctor", "  bpfsbx doctor\n"},
    {"log", "  bpfsbx log --denied run.jsonl\n"
            "  bpfsbx log -f --sandbox tests\n"},
};

void help_print_usage(FILE *out, const struct command *const *commands)
{
    (void)fputs("Usage: bpfsbx COMMAND [OPTION...]\n"
                "       bpfsbx --version\n\n"
                "A sandbox for the code that AI agents run.\n\nCommands:\n",
                out);
    for (; *commands; commands++)
        if ((*commands)->summary)
            (void)fprintf(out, "  %-9s  %s\n", (*commands)->name, (*commands)->summary);
    (void)fputs("\nExample:\n"
                "  bpfsbx exec -- make test\n\n"
                "'bpfsbx help COMMAND' describes a command, and 'bpfsbx help profiles' lists the "
                "profiles.\n",
                out);
}

void help_print_examples(const char *command)
{
    for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
        if (!strcmp(examples[i].command, command))
            printf("\nExamples:\n%s", examples[i].lines);
}

void help_print_profiles(void)
{
    for (size_t i = 0; policy_profile_name(i); i++)
        puts(policy_profile_name(i));
}

void help_report_unknown(const char *word, const struct command *const *commands)
{
    VECTOR(const char *) names = {0};
    for (; *commands; commands++)
        if ((*commands)->summary)
            *VECTOR_PUSH(&names) = (*commands)->name;
    *VECTOR_PUSH(&names) = "--help";
    *VECTOR_PUSH(&names) = "--version";
    *VECTOR_PUSH(&names) = NULL;
    const char *nearest = !strcmp(word, "run") ? "exec" : suggest_nearest(word, names.items);
    if (nearest)
        report("there is no command \"%s\"; did you mean \"%s\"?", word, nearest);
    else if (word[0] == '-')
        report("a command comes first, as in \"bpfsbx exec %s ...\"", word);
    else
        report("there is no command \"%s\"; 'bpfsbx --help' lists them", word);
    free(names.items);
}
