#include "base/cleanup.h"
#include "cli/command.h"
#include "cli/examine.h"
#include "cli/output.h"
#include "engine/engine.h"
#include "log/json.h"

static const char help[] =
    "Usage: bpfsbx doctor [--json]\n\n"
    "Run a trial command, name the engine that you get, and show what would improve it. It never\n"
    "calls sudo. Exits with 1 if exec cannot run.\n\n"
    "  --json  print a JSON object\n";

static const char *name_engine(const struct examination *found)
{
    return found->engine == KIND_AUTO ? NULL : engine_operations_of(found->engine)->name;
}

static void print_text(const struct examination *found)
{
    VECTOR_FOR_EACH (finding, &found->findings) {
        output_line("%-4s  %-11s  %s", finding->is_ok ? "ok" : "no", finding->name,
                    finding->detail);
        VECTOR_FOR_EACH (line, &finding->fix)
            output_line("%-19s  %s", "", *line);
    }
    output_line("%s", "");
    if (found->engine == KIND_AUTO)
        output_line("'bpfsbx exec' cannot run here.");
    else
        output_line("'bpfsbx exec' uses the %s engine here%s%s.", name_engine(found),
                    found->engine == KIND_LANDLOCK ? ", " : "",
                    found->engine == KIND_LANDLOCK ? engine_describe_path(&found->landlock) : "");
    if (found->gaps.count)
        output_line("It has these gaps:");
    VECTOR_FOR_EACH (gap, &found->gaps)
        output_line("  %s", *gap);
}

static void print_json(const struct examination *found)
{
    json_t *checks = json_object();
    VECTOR_FOR_EACH (finding, &found->findings)
        json_object_set_new(checks, finding->name,
                            json_pack("{sb ss so so}", "ok", finding->is_ok, "state",
                                      finding->state, "detail", json_of_text(finding->detail),
                                      "fix", output_json_texts(&finding->fix)));
    output_json(json_pack("{so so so}", "engine", json_of_text(name_engine(found)), "checks",
                          checks, "gaps", output_json_texts(&found->gaps)));
}

static int run_doctor(int argc, char **argv)
{
    enum command_words words = command_read_switch(argc, argv, "--json", help);
    if (words == WORDS_HELP || words == WORDS_WRONG)
        return words == WORDS_HELP ? 0 : EXIT_REFUSED;
    AUTO(examination_free) struct examination found = examine_machine();
    if (words == WORDS_SWITCH)
        print_json(&found);
    else
        print_text(&found);
    return output_finish(found.engine == KIND_AUTO);
}

const struct command command_doctor = {"doctor", "Show what this machine can enforce", run_doctor};
