#include "sandbox/ask/answerers.h"

#include <string.h>

int answerers_prepare(struct sandbox *sandbox, struct error *error)
{
    const struct sandbox_options *options = sandbox->options;
    if (!options->request->spawner)
        sandbox->questions.terminals = shared_terminals_find();
    if (options->ask_with) {
        int result = account_assume(options->caller, error);
        if (result == 0)
            result = ask_program_find(options->ask_with, options->policy,
                                      &sandbox->questions.program, error);
        account_resume(options->caller);
        return result;
    }
    if (options->policy->ask.text && !options->audit && !options->quiet)
        report("a connection to an unlisted name will wait for an answer; in another terminal, "
               "run: bpfsbx answer %s",
               options->name);
    return 0;
}

int answerers_take_answer(struct sandbox *sandbox, const string_list *words, struct error *error)
{
    if (words->count < 3)
        return error_set(error, EPROTO, "the answer is incomplete");
    uint32_t id = (uint32_t)strtoul(words->items[1], NULL, 10);
    struct answer answer = {.allows = !strcmp(words->items[2], "allow"),
                            .is_once = words->count > 3};
    answer.reason = answer.is_once ? "this once" : NULL;
    if (questions_answer(sandbox, id, &answer))
        return 0;
    if (id && id <= sandbox->questions.last_id)
        return error_set(error, EALREADY, "question %u has been answered, or has timed out", id);
    return error_set(error, ENOENT, "it has asked no question %u", id);
}

int answerers_admit(const struct sandbox *sandbox, const string_list *words, struct error *error)
{
    if (sandbox->options->audit)
        return error_set(error, ENOTSUP, "audit mode blocks nothing, so it asks nothing");
    if (!sandbox_policy(sandbox)->ask.text)
        return error_set(error, ENOTSUP, "it asks nothing; to change that: bpfsbx reload %s --ask",
                         sandbox->options->name);
    unsigned long device = words->count > 1 ? strtoul(words->items[1], NULL, 10) : 0;
    if (shared_terminals_have(&sandbox->questions.terminals, device) ||
        jobs_share_terminal(&sandbox->jobs, device))
        return error_set(error, EPERM,
                         "its command shares this terminal, and could forge a question here; "
                         "use another");
    return 0;
}
