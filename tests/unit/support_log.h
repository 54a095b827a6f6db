/* What the tests of the log share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

#include "base/buffer.h"
#include "log/logger.h"

/* An empty file in memory, open for appending. */
int log_test_file(void);
struct logger *log_test_logger(int fd);
struct decision log_test_denial(const char *target);
/* Denies reading /data/FIRST and so on, all distinct. */
void log_test_deny_many(struct logger *logger, unsigned first, unsigned count);

char *log_test_contents(int fd);
/* An array of the lines. Fails the test unless each is whole and valid. */
json_t *log_test_parse(const char *text);
/* The sum of the counts of one kind of event. */
uint64_t log_test_total(const char *text, const char *event);

/* Between the two, stderr is collected. */
void log_test_catch_stderr(void);
char *log_test_release_stderr(void);

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("no \"%s\" in: %s", part, text);                                              \
    } while (0)
