/* The help that belongs to no one command. Shell completions read it, so keep its layout. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

/* Each list of commands ends with NULL. */
void help_print_usage(FILE *out, const struct command *const *commands);
void help_print_examples(const char *command);
void help_print_profiles(void);
void help_report_unknown(const char *word, const struct command *const *commands);
