/* A function that can fail returns 0 or -errno, and describes the failure in a struct error. */
#pragma once

enum {
    EXIT_HAD_DENIALS = 123,
    EXIT_TIMED_OUT = 124,
    EXIT_REFUSED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct error {
    char text[2048];
};

/* Both give -code. error_errno takes the code from errno and appends its description. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), error_code(code))
#define error_errno(error, ...) error_code(error_format_errno(error, __VA_ARGS__))

/* Inline, so that the compiler and the analyser can see that a failure is never 0. */
static inline int error_code(int code)
{
    return code > 0 ? -code : -1;
}

void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int error_format_errno(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Writes "bpfsbx: MESSAGE" to stderr as one line, with control characters escaped. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));
/*
 * Between these two calls, report holds messages back while a full-screen program uses the terminal
 * at stderr, which it detects by ICANON being off.
 */
void report_share_terminal(void);
void report_release_terminal(void);
