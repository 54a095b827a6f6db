/* Shows a decision log to a person, on stdout, one line an event. */
#pragma once

#include "base/error.h"
#include "log/record.h"

struct print_options {
    bool only_denied;    /* and lost events, which may have been denials */
    const char *sandbox; /* NULL for all */
};

/* Prints the JSON lines that fd yields, as they come, until it ends. The name is for messages. */
int printer_print_fd(int fd, const char *name, const struct print_options *options,
                     struct error *error);
/* "-" is stdin. */
int printer_print_path(const char *path, bool follow, const struct print_options *options,
                       struct error *error);
