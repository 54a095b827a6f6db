/* What `why` prints: the verdict on one access, given the files as they are now. */
#pragma once

#include "base/error.h"
#include "policy/file_verdict.h"

struct explanation {
    bool allowed;
    char *target;     /* as the log would name it */
    const char *rule; /* the origin; borrowed from the policy */
    char *reason;     /* the deciding rule in words */
    char *remedy;     /* NULL if it is allowed, or if nothing helps */
    bool is_asked;    /* it is not allowed, but waits for an answer */
};

/* The operation is read, write or exec. Writing to what does not exist is checked as making it. */
int explain_file(const struct policy *policy, enum file_op op, const char *path,
                 struct explanation *out, struct error *error);
int explain_connection(const struct policy *policy, const char *destination,
                       struct explanation *out, struct error *error);
void explanation_free(struct explanation *explanation);

/*
 * The operation is "request", with "METHOD URL" and perhaps a JSON body as the detail, or "fetch"
 * or "push", with a repository's URL and for a push perhaps a ref. The detail may be NULL.
 */
int explain_request(const struct policy *policy, const char *operation, const char *target,
                    const char *detail, struct explanation *out, struct error *error);
