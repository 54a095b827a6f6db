#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"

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

void report(const char *format, ...)
{
    AUTO_BUFFER struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer line = {0};
    buffer_add_text(&line, "bpfsbx: ");
    text_add_printable(&line, buffer_text(&message));
    buffer_add_text(&line, "\n");
    (void)file_write_all(STDERR_FILENO, line.data, line.length);
}
