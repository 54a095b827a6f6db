/* Host names as rules hold them: lower case, with no trailing dot. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HOST_NAME_SIZE = 254,
};

bool host_name_allows(char character);
/* False unless text is labels of letters, digits, '-' and '_'. */
bool host_name_normalize(const char *text, size_t length, char out[HOST_NAME_SIZE]);
/* NAME or NAME:PORT, as in a Host header. The port is 0 if there is none. */
bool host_name_split(const char *text, size_t length, char name[HOST_NAME_SIZE], uint16_t *port);
