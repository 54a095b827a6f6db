/* What `exec --in` asks for, from its options and from the state of its own process. */
#pragma once

#include "cli/options.h"
#include "sandbox/enter_protocol.h"

struct enter_request {
    struct enter_command command; /* less its terminal and signal mask */
    struct inherited_fds fds;
    string_list variables;
    char *directory;
};

int enter_request_make(const struct options *options, struct enter_request *out,
                       struct error *error);
void enter_request_free(struct enter_request *request);
