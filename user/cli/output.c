#include "cli/output.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"

void output_line(const char *format, ...)
{
    AUTO_BUFFER struct buffer raw = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer line = {0};
    text_add_printable(&line, buffer_text(&raw));
    puts(buffer_text(&line));
}

json_t *output_json_texts(const string_list *texts)
{
    json_t *array = json_array();
    VECTOR_FOR_EACH (text, texts)
        json_array_append_new(array, json_of_text(*text));
    return array;
}

void output_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(value);
}

int output_finish(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    report("cannot write the result: %s", strerror(errno));
    return EXIT_REFUSED;
}
