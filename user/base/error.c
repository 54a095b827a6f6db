#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"

enum {
    MAX_WAITING_BYTES = 64 * 1024
};

static bool shares_terminal;
static struct buffer waiting;
static size_t dropped;

void error_format(struct error *error, const char *format, ...)
{
    /* An argument may be the old text. */
    struct error formatted;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(formatted.text, sizeof(formatted.text), format, arguments);
    va_end(arguments);
    *error = formatted;
}

int error_format_errno(struct error *error, const char *format, ...)
{
    int code = errno;
    struct error action;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(action.text, sizeof(action.text), format, arguments);
    va_end(arguments);
    error_format(error, "%s: %s", action.text, strerror(code));
    return code;
}

static bool must_wait(void)
{
    struct termios mode;
    return shares_terminal && tcgetattr(STDERR_FILENO, &mode) == 0 && !(mode.c_lflag & ICANON);
}

static void write_waiting(void)
{
    if (dropped)
        buffer_printf(&waiting, "bpfsbx: and %zu more\n", dropped);
    (void)file_write_all(STDERR_FILENO, waiting.data, waiting.length);
    buffer_free(&waiting);
    dropped = 0;
}

void report_share_terminal(void)
{
    shares_terminal = true;
}

void report_release_terminal(void)
{
    shares_terminal = false;
    write_waiting();
}

void report(const char *format, ...)
{
    AUTO_BUFFER struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    bool waits = must_wait();
    if (waits && waiting.length >= MAX_WAITING_BYTES) {
        dropped++;
        return;
    }
    buffer_add_text(&waiting, "bpfsbx: ");
    text_add_printable(&waiting, buffer_text(&message));
    buffer_add_text(&waiting, "\n");
    if (!waits)
        write_waiting();
}
