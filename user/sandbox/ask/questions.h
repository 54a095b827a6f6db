/* The questions of a sandbox that asks: one for each name and port that connections wait for. */
#pragma once

#include "log/logger.h"
#include "sandbox/ask/answers.h"
#include "sandbox/ask/program.h"
#include "sandbox/ask/terminals.h"
#include "sandbox/gateway/link.h"

struct sandbox;

/* All zeroes is empty. */
struct questions {
    VECTOR(struct question *) open; /* the oldest first */
    uint32_t last_id;
    struct answers answers;
    struct outside_program program;
    struct shared_terminals terminals; /* of a plain `exec` */
};

struct answer {
    bool allows;
    bool is_once;       /* it is only for the connections that wait now */
    const char *rule;   /* NULL for an answer's own */
    const char *reason; /* may be NULL */
};

/* A gateway_watcher's on_question, with the sandbox as its context. */
void questions_take(void *context, const struct gateway_question *asked);
/* False unless that question is open. */
bool questions_answer(struct sandbox *sandbox, uint32_t id, const struct answer *answer);
/*
 * Closes those whose program has ended, whose time is up, or which a reload has settled. Call it
 * before each wait. It gives the longest that the wait may be, or -1.
 */
int questions_tend(struct sandbox *sandbox);
/* Sends the open ones to a new follower of the log. */
void questions_repeat(const struct sandbox *sandbox, struct logger *follower);
/* Gives a denial for each that an ending command waited for. They stay open for other tasks. */
void questions_tell_unanswered(const struct sandbox *sandbox, uint32_t command_id,
                               gateway_decision_fn *tell, void *context);
/* Denies those that are still open. */
void questions_close(struct sandbox *sandbox);
void questions_free(struct questions *questions);
