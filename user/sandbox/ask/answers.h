/* The answers that hold until the sandbox ends, by "NAME:PORT". All zeroes is none. */
#pragma once

#include "base/hash_table.h"

struct answers {
    struct hash_table targets;
    VECTOR(bool) allows; /* one for each target */
};

/* False if the target has no answer. */
bool answers_find(const struct answers *answers, const char *target, bool *allows);
/* The target must have none yet. */
void answers_add(struct answers *answers, const char *target, bool allows);
/* Prints on stderr the lines of a policy that says the same, if there is any answer. */
void answers_print(const struct answers *answers);
void answers_free(struct answers *answers);
