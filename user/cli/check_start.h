/* Whether `exec` would start under a policy, as far as that shows without privilege. */
#pragma once

#include "cli/options.h"
#include "engine/engine.h"

/* Takes --portable, which only `check` has, out of the arguments. Gives whether it was there. */
bool check_take_portable(int *argc, char **argv);

/* What `exec` would get. */
struct outlook {
    enum engine_kind engine;          /* never KIND_AUTO */
    struct landlock_support landlock; /* filled in only for that engine */
    struct assessment assessment;
};

/*
 * Fails where `exec` would, but for the rules that the landlock engine cannot hold: those go into
 * the assessment, if that is the engine. Reports on stderr what it cannot tell.
 */
int check_start(const struct options *options, const struct policy *policy, bool is_portable,
                struct outlook *out, struct error *error);
void outlook_free(struct outlook *outlook);
