#include <string.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/running.h"

static const char help[] =
    "Usage: bpfsbx ps [--json]\n\n"
    "List your running sandboxes. Root sees everyone's, and the host scopes.\n\n"
    "  --json  print a JSON array\n";

static const char *text_of(const json_t *item, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(item, key));
    return text ? text : otherwise;
}

static void print_containers(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *state = text_of(item, "state", "whole");
        output_line("  container %s: pid %lld, %lld denied%s%s", text_of(item, "id", "-"),
                    json_integer_value(json_object_get(item, "pid")),
                    json_integer_value(json_object_get(item, "denied")),
                    strcmp(state, "whole") ? ", " : "", strcmp(state, "whole") ? state : "");
    }
}

static void print_table(const json_t *list)
{
    int width = (int)strlen("NAME");
    for (size_t i = 0; i < json_array_size(list); i++) {
        int length = (int)strnlen(text_of(json_array_get(list, i), "name", ""), 64);
        width = length > width ? length : width;
    }
    output_line("%-*s  %-7s  %7s  %-10s  %-8s  %-7s  %6s  %s", width, "NAME", "KIND", "PID", "USER",
                "ENGINE", "MODE", "DENIED", "COVERS");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *state = text_of(item, "state", "whole");
        AUTO_FREE char *note = strcmp(state, "whole") ? xasprintf(" (%s)", state) : xstrdup("");
        output_line("%-*s  %-7s  %7lld  %-10s  %-8s  %-7s  %6lld  %s%s", width,
                    text_of(item, "name", "-"), text_of(item, "kind", "-"),
                    json_integer_value(json_object_get(item, "pid")), text_of(item, "user", "-"),
                    text_of(item, "engine", "-"), text_of(item, "mode", "-"),
                    json_integer_value(json_object_get(item, "denied")),
                    text_of(item, "program", text_of(item, "match", "-")), note);
        print_containers(json_object_get(item, "containers"));
    }
}

static int run_ps(int argc, char **argv)
{
    enum command_words words = command_read_switch(argc, argv, "--json", help);
    if (words == WORDS_HELP || words == WORDS_WRONG)
        return words == WORDS_HELP ? 0 : EXIT_REFUSED;
    json_t *list;
    struct error error;
    if (running_list(&list, &error) < 0) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    if (words == WORDS_SWITCH) {
        output_json(list);
    } else {
        print_table(list);
        json_decref(list);
    }
    return output_finish(0);
}

const struct command command_ps = {"ps", "List running sandboxes and host scopes", run_ps};
