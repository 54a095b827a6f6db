/* Numbers with units, as the limits take them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* "90", "1.5s", "1h30m". A bare number is seconds, and 0 is no limit. */
int quantity_parse_duration(const char *text, uint64_t *milliseconds, struct error *error);
/* "512M", "2G", "1.5GiB": powers of 1024. */
int quantity_parse_size(const char *text, uint64_t *bytes, struct error *error);
int quantity_parse_count(const char *text, uint64_t *count, struct error *error);
/* "2", "0.5". */
int quantity_parse_cpus(const char *text, uint64_t *millicpus, struct error *error);
