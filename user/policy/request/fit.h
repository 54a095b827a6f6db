/* Matches a request against the entries of an inspected rule, whatever HTTP version it came in. */
#pragma once

#include "policy/model.h"

/* The operation of a request whose body a rule judges, if no more can be said of it. */
#define REQUEST_JUDGED_BODY "judged body"

enum {
    REQUEST_MAX_JUDGED_BYTES = 1 << 20,
};

/* The start of a request's body, without chunk framing. */
struct request_body {
    const char *bytes;
    size_t length;
    bool is_whole;
};

struct request_facts {
    const char *method;
    const char *target;           /* path and query */
    const char *content_type;     /* NULL if there is none; "" if there are several */
    const char *content_encoding; /* the same */
    bool is_upgrade;              /* it asks for a WebSocket */
    bool has_body;
    struct request_body body;
};

/* Among several entries, the outcome that is listed last wins. */
enum fit_outcome {
    FIT_UNLISTED,   /* no entry has this method and path */
    FIT_REFUSED,    /* one has, but not for this body or repository */
    FIT_NEEDS_BODY, /* ask again with more of the body */
    FIT_ALLOWED,
};

/* All zeroes is FIT_UNLISTED. */
struct request_fit {
    enum fit_outcome outcome;
    enum request_kind kind; /* of the entry */
    /*
     * What the request does, for the log and `learn`: "git fetch", "git push REF...",
     * "GraphQL TYPE..." or "JSON {POINTER:VALUE,...}". NULL if method and path say it all.
     */
    char *operation;
    uint32_t graphql; /* the types of operation in a batch so far */
    char *refusal;    /* with FIT_REFUSED */
    bool is_unlisted; /* it was understood, so a wider rule would allow it */
    bool is_registry; /* the rule is one of `network.registries`, which has no list to add to */
    size_t closeness; /* of several refusals, the one with the highest is reported */
};

#define AUTO_FIT AUTO(request_fit_free)

struct request_fit request_fit_rule(const struct name_rule *rule,
                                    const struct request_facts *facts);
/* Leaves the better of the two in `best`, and frees the other. True if that is the candidate. */
bool request_fit_keep_best(struct request_fit *best, struct request_fit candidate);
/* The operation and any refusal as one text, or NULL if it has neither. */
char *request_fit_describe(const struct request_fit *fit);
/* How to allow what is unlisted at this rule. */
char *request_fit_remedy(const struct request_fit *fit, const char *rule);
void request_fit_free(struct request_fit *fit);

/* For the files of this folder. Always false. */
bool request_fit_refuse(struct request_fit *fit, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
