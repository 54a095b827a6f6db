/* Results on stdout, for people and as JSON. */
#pragma once

#include "base/alloc.h"
#include "log/json.h"

/* One line, with control characters escaped. */
void output_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
json_t *output_json_texts(const string_list *texts);
/* Prints the value, and takes its reference. */
void output_json(json_t *value);
/* The status, or EXIT_REFUSED with a message if stdout could not be written. */
int output_finish(int status);
