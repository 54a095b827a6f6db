#include "sandbox/ask/questions.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "policy/net_verdict.h"
#include "policy/unlisted.h"
#include "sandbox/state.h"

enum {
    MAX_OPEN = 16,
    MAX_ANSWERS = 4096,
};

struct question {
    uint32_t id;
    char *name;
    uint16_t port;
    char *target;
    uint64_t deadline_ms;
    VECTOR(uint32_t) holds;            /* of the connections that wait */
    VECTOR(struct socket_owner) tasks; /* the first that waits of each command */
    struct ask_run run;
};

static void release(const struct sandbox *sandbox, uint32_t hold, bool allows)
{
    if (sandbox->sink.gateways[0])
        gateway_release(sandbox->sink.gateways[0], hold, allows);
}

static void tell_answer(const struct sandbox *sandbox, const char *target,
                        const struct socket_owner *task, const struct answer *answer, uint32_t id,
                        gateway_decision_fn *tell, void *context)
{
    bool flag_helps = !answer->allows && (!answer->rule || !strcmp(answer->rule, "default"));
    AUTO_FREE char *remedy = flag_helps ? xasprintf("--net %s", target) : NULL;
    struct decision decision = {.verdict = answer->allows ? VERDICT_ALLOW : VERDICT_DENY,
                                .op = OP_CONNECT,
                                .target = target,
                                .protocol = "tcp",
                                .rule = answer->rule ? answer->rule : RULE_OF_ANSWER,
                                .reason = answer->reason,
                                .remedy = remedy,
                                .uid = sandbox->options->user->uid,
                                .ask_id = id};
    clock_gettime(CLOCK_REALTIME, &decision.time);
    socket_owner_describe(task, &decision);
    tell(context, &decision);
}

static void log_answer(struct sandbox *sandbox, const char *target, const struct socket_owner *task,
                       const struct answer *answer, uint32_t id)
{
    tell_answer(sandbox, target, task, answer, id, event_sink_decision, &sandbox->sink);
}

static void settle(struct sandbox *sandbox, size_t index, const struct answer *answer)
{
    struct questions *all = &sandbox->questions;
    AUTO_FREE struct question *question = all->open.items[index];
    for (all->open.count--; index < all->open.count; index++)
        all->open.items[index] = all->open.items[index + 1];
    ask_run_cancel(&question->run);
    if (!answer->is_once)
        answers_add(&all->answers, question->target, answer->allows);
    VECTOR_FOR_EACH (task, &question->tasks)
        log_answer(sandbox, question->target, task, answer, question->id);
    VECTOR_FOR_EACH (hold, &question->holds)
        release(sandbox, *hold, answer->allows);
    free(question->name);
    free(question->target);
    free(question->holds.items);
    free(question->tasks.items);
}

static struct ask_event event_of(const struct sandbox *sandbox, const struct question *question)
{
    const struct socket_owner *task = &question->tasks.items[0];
    return (struct ask_event){.id = question->id,
                              .target = question->target,
                              .pid = task->pid,
                              .uid = sandbox->options->user->uid,
                              .comm = task->pid ? task->comm : NULL,
                              .command_id = task->command_id};
}

static void announce(struct sandbox *sandbox, struct question *question)
{
    struct ask_event event = event_of(sandbox, question);
    event_sink_ask(&sandbox->sink, &event);
    const struct outside_program *program = &sandbox->questions.program;
    if (!program->path)
        return;
    AUTO_CLOSE int input = memfd_create("bpfsbx-ask", MFD_CLOEXEC);
    if (input >= 0)
        event_sink_write_ask(&sandbox->sink, input, &event);
    if (input >= 0 && lseek(input, 0, SEEK_SET) == 0 &&
        ask_run_start(program, sandbox->options->caller, input, &question->run) == 0)
        return;
    AUTO_FREE char *reason = xasprintf("cannot start %s: %s", program->name, strerror(errno));
    settle(sandbox, sandbox->questions.open.count - 1,
           &(struct answer){.is_once = true, .reason = reason});
}

/* A sandbox with one command has no use for a second task. */
static void join(struct sandbox *sandbox, struct question *question,
                 const struct gateway_question *asked)
{
    *VECTOR_PUSH(&question->holds) = asked->hold;
    if (question->tasks.count && sandbox->spawner < 0)
        return;
    struct socket_owner task = socket_owner_find(sandbox, &asked->client);
    VECTOR_FOR_EACH (known, &question->tasks)
        if (known->command_id == task.command_id || !task.command_id)
            return;
    *VECTOR_PUSH(&question->tasks) = task;
}

static struct question *find_open(const struct questions *all, const char *target)
{
    VECTOR_FOR_EACH (question, &all->open)
        if (!strcmp((*question)->target, target))
            return *question;
    return NULL;
}

static const char *why_no_room(const struct questions *all, const struct question *open)
{
    if (open)
        return open->holds.count == GATEWAY_MAX_CONNECTIONS ? "8,192 connections wait" : NULL;
    if (all->open.count == MAX_OPEN)
        return "16 questions are open";
    return all->answers.allows.count >= MAX_ANSWERS ? "4,096 questions have been answered" : NULL;
}

static struct answer answer_of_policy(const struct policy *policy, const char *name, uint16_t port)
{
    struct net_verdict verdict = net_check_name(policy, name, port);
    return (struct answer){.allows = verdict.allowed,
                           .is_once = true,
                           .rule = verdict.origin ? verdict.origin->text : "default",
                           .reason = "the policy was reloaded"};
}

/* The gateway reports an allowed connection itself, if that is wanted. */
static void answer_at_once(struct sandbox *sandbox, const struct gateway_question *asked,
                           const char *target, const struct answer *answer)
{
    release(sandbox, asked->hold, answer->allows);
    if (answer->allows)
        return;
    struct socket_owner task = {0};
    if (sandbox->spawner >= 0)
        task = socket_owner_find(sandbox, &asked->client);
    log_answer(sandbox, target, &task, answer, 0);
}

void questions_take(void *context, const struct gateway_question *asked)
{
    struct sandbox *sandbox = context;
    struct questions *all = &sandbox->questions;
    const struct policy *policy = sandbox_policy(sandbox);
    AUTO_FREE char *target = xasprintf("%s:%u", asked->name, asked->port);
    struct question *question = find_open(all, target);
    const char *lack = why_no_room(all, question);
    bool allows = false;
    bool is_answered = answers_find(&all->answers, target, &allows);
    /* The gateway parses hostile bytes, and a reload may have come between. */
    if (!unlisted_is_asked(policy, asked->name, asked->port)) {
        struct answer ruling = answer_of_policy(policy, asked->name, asked->port);
        answer_at_once(sandbox, asked, target, &ruling);
    } else if (is_answered) {
        answer_at_once(sandbox, asked, target, &(struct answer){.allows = allows});
    } else if (lack) {
        answer_at_once(sandbox, asked, target, &(struct answer){.rule = "default", .reason = lack});
    } else if (question) {
        join(sandbox, question, asked);
    } else {
        *VECTOR_PUSH(&all->open) = question = xcalloc(1, sizeof(*question));
        *question = (struct question){.id = ++all->last_id,
                                      .name = xstrdup(asked->name),
                                      .port = asked->port,
                                      .target = TAKE_PTR(target),
                                      .deadline_ms = clock_now_ms() + GATEWAY_ASK_MS};
        join(sandbox, question, asked);
        announce(sandbox, question);
    }
}

bool questions_answer(struct sandbox *sandbox, uint32_t id, const struct answer *answer)
{
    for (size_t i = 0; i < sandbox->questions.open.count; i++) {
        if (sandbox->questions.open.items[i]->id == id) {
            settle(sandbox, i, answer);
            event_sink_drain_gateways(&sandbox->sink);
            return true;
        }
    }
    return false;
}

/* Gives whether it has settled the question. */
static bool tend(struct sandbox *sandbox, size_t index)
{
    struct question *question = sandbox->questions.open.items[index];
    const struct policy *policy = sandbox_policy(sandbox);
    struct answer answer = {.is_once = true, .reason = "no answer came in 2 minutes"};
    struct ask_outcome outcome = {0};
    if (!unlisted_is_asked(policy, question->name, question->port)) {
        answer = answer_of_policy(policy, question->name, question->port);
    } else if (ask_run_collect(&sandbox->questions.program, &question->run, &outcome)) {
        answer = (struct answer){outcome.allows, !outcome.is_answer, NULL, outcome.reason};
    } else if (clock_until(question->deadline_ms)) {
        return false;
    }
    settle(sandbox, index, &answer);
    free(outcome.reason);
    return true;
}

int questions_tend(struct sandbox *sandbox)
{
    const struct questions *all = &sandbox->questions;
    size_t count = all->open.count;
    for (size_t i = 0; i < all->open.count;)
        i += !tend(sandbox, i);
    if (all->open.count != count)
        event_sink_drain_gateways(&sandbox->sink);
    return all->open.count ? clock_until(all->open.items[0]->deadline_ms) : -1;
}

void questions_repeat(const struct sandbox *sandbox, struct logger *follower)
{
    VECTOR_FOR_EACH (question, &sandbox->questions.open) {
        struct ask_event event = event_of(sandbox, *question);
        logger_ask(follower, &event);
    }
}

void questions_tell_unanswered(const struct sandbox *sandbox, uint32_t command_id,
                               gateway_decision_fn *tell, void *context)
{
    const struct answer none = {.reason = "the command ended before an answer"};
    VECTOR_FOR_EACH (question, &sandbox->questions.open)
        VECTOR_FOR_EACH (task, &(*question)->tasks)
            if (task->command_id == command_id)
                tell_answer(sandbox, (*question)->target, task, &none, (*question)->id, tell,
                            context);
}

void questions_close(struct sandbox *sandbox)
{
    while (sandbox->questions.open.count)
        settle(sandbox, 0,
               &(struct answer){.is_once = true, .reason = "the sandbox ended before an answer"});
}

void questions_free(struct questions *questions)
{
    free(questions->open.items);
    answers_free(&questions->answers);
    outside_program_free(&questions->program);
}
