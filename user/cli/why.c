#include <string.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/why_scope.h"
#include "policy/explain.h"

enum {
    EXIT_DENIED = 1,
};

static const char *const operations[] = {"read",    "write", "exec", "connect",
                                         "request", "fetch", "push", NULL};
static const enum file_op file_ops[] = {FILE_OP_READ, FILE_OP_WRITE, FILE_OP_EXEC};

static void print_text(const char *operation, const struct explanation *answer)
{
    const char *otherwise = answer->is_asked ? "asked" : "denied";
    output_line("%s: %s %s", answer->allowed ? "allowed" : otherwise, operation, answer->target);
    output_line("  rule: %s (%s)", answer->rule, answer->reason);
    if (!answer->allowed && answer->remedy)
        output_line("  to allow it: %s", answer->remedy);
    else if (!answer->allowed)
        output_line("  no flag allows it");
}

static void print_json(const char *operation, const struct explanation *answer)
{
    const char *otherwise = answer->is_asked ? "ask" : "deny";
    json_t *object = json_object();
    json_object_set_new(object, "verdict", json_string(answer->allowed ? "allow" : otherwise));
    json_object_set_new(object, "op", json_string(operation));
    json_object_set_new(object, "target", json_of_text(answer->target));
    json_object_set_new(object, "rule", json_of_text(answer->rule));
    json_object_set_new(object, "reason", json_of_text(answer->reason));
    json_object_set_new(object, "remedy", json_of_text(answer->remedy));
    output_json(object);
}

/* Its index, or -errno. */
static int find_operation(char *const *operands, struct error *error)
{
    if (operands[0] && operands[1] && operands[2] && text_starts_with(operands[2], "-"))
        return error_set(error, EINVAL, "options come first; put %s before \"%s\"", operands[2],
                         operands[0]);
    bool takes_detail =
        operands[0] && (!strcmp(operands[0], "request") || !strcmp(operands[0], "push"));
    if (!operands[0] || !operands[1] || (operands[2] && (!takes_detail || operands[3])))
        return error_set(error, EINVAL,
                         "why takes an operation and one target; write \"why read PATH\", with "
                         "read, write or exec, or \"why connect DEST\"");
    for (int i = 0; operations[i]; i++)
        if (!strcmp(operands[0], operations[i]))
            return i;
    AUTO_FREE char *advice = suggest_choice(operands[0], operations);
    return error_set(error, EINVAL, "unknown operation \"%s\"; %s", operands[0], advice);
}

static int explain(const struct options *options, const struct policy *policy, size_t operation,
                   struct explanation *answer, struct error *error)
{
    const char *target = options->operands[1];
    int result = account_assume(&options->caller, error);
    if (!result && operation < ARRAY_SIZE(file_ops))
        result = explain_file(policy, file_ops[operation], target, answer, error);
    else if (!result && !strcmp(operations[operation], "connect"))
        result = explain_connection(policy, target, answer, error);
    else if (!result)
        result = explain_request(policy, operations[operation], target, options->operands[2],
                                 answer, error);
    account_resume(&options->caller);
    return result;
}

/* The exit status, or -errno. */
static int answer_question(struct options *options, const struct scope_choice *scope,
                           struct error *error)
{
    if (options->help) {
        puts("Usage: bpfsbx why [OPTION...] read|write|exec PATH\n"
             "       bpfsbx why [OPTION...] connect DEST\n"
             "       bpfsbx why [OPTION...] request 'METHOD URL' [BODY]\n"
             "       bpfsbx why [OPTION...] fetch URL\n"
             "       bpfsbx why [OPTION...] push URL [REF]\n\n"
             "Prints the verdict, the deciding rule, and the flag that would change it.\n"
             "Exits 0 if allowed and 1 if denied or asked about.\n\n"
             "      --json              print one JSON object\n"
             "      --config FILE       a host configuration, in place of the options below\n"
             "      --scope NAME        the scope there to answer for");
        options_print_help();
        return 0;
    }
    int operation = find_operation(options->operands, error);
    if (operation < 0)
        return operation;
    options->request.skip_warnings = true;
    AUTO(policy_free) struct policy policy = {0};
    AUTO(explanation_free) struct explanation answer = {0};
    int result = options_refuse_staying(options, "why", error);
    if (!result)
        result = scope->name ? why_load_scope(scope, options, &policy, error)
                             : options_load_policy(options, &policy, error);
    if (result || (result = explain(options, &policy, (size_t)operation, &answer, error)))
        return result;
    (options->json ? print_json : print_text)(operations[operation], &answer);
    return answer.allowed ? 0 : EXIT_DENIED;
}

static int run(int argc, char **argv)
{
    struct error error;
    AUTO(options_free) struct options options = {0};
    struct scope_choice scope = {0};
    int status = why_take_scope(argv, &scope, &error);
    if (!status && !(status = options_parse(argc, argv, &options, &error)))
        status = answer_question(&options, &scope, &error);
    if (status >= 0)
        return output_finish(status);
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_why = {"why", "Say whether an access is allowed, and by which rule",
                                    run};
