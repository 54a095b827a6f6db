#include "policy/git_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
    MAX_CONFIG_BYTES = 16 << 20,
    MAX_SECTION_BYTES = 1024, /* each setting holds a copy */
    MAX_SETTINGS = 100000,
};

static bool read_regular(const char *path, size_t limit, struct buffer *out)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && file_read_fd(fd, limit, out) == 0;
}

static const char *take_word(const char *at, struct buffer *out)
{
    for (; isalnum((unsigned char)*at) || *at == '-' || *at == '.'; at++)
        buffer_add_char(out, (char)tolower((unsigned char)*at));
    return at;
}

/* Starts after the opening bracket. */
static const char *take_section(const char *at, struct buffer *section, struct buffer *subsection)
{
    buffer_truncate(section, 0);
    buffer_truncate(subsection, 0);
    at = take_word(at, section);
    at += strspn(at, " \t");
    if (*at == '"') {
        for (at++; *at && *at != '"' && *at != '\n'; at++) {
            at += *at == '\\' && at[1];
            buffer_add_char(subsection, *at);
        }
    }
    at += strcspn(at, "]\n");
    return at + (*at == ']');
}

/* Starts after the backslash. */
static const char *take_escape(const char *at, struct buffer *out)
{
    static const char letters[] = "ntb";
    at += at[0] == '\r' && at[1] == '\n';
    if (!*at)
        return at;
    const char *letter = strchr(letters, *at);
    if (letter)
        buffer_add_char(out, "\n\t\b"[letter - letters]);
    else if (*at != '\n')
        buffer_add_char(out, *at);
    return at + 1;
}

static const char *take_value(const char *at, struct buffer *out)
{
    bool is_quoted = false;
    size_t solid_length = 0; /* without the spaces at the end */
    at += strspn(at, " \t");
    while (*at && *at != '\n' && (is_quoted || (*at != '#' && *at != ';'))) {
        char character = *at++;
        if (character == '"')
            is_quoted = !is_quoted;
        else if (character == '\\')
            at = take_escape(at, out);
        else
            buffer_add_char(out, character);
        if (is_quoted || !isspace((unsigned char)character))
            solid_length = out->length;
    }
    buffer_truncate(out, solid_length);
    return at;
}

void git_config_parse(const char *text, git_settings *out)
{
    AUTO_BUFFER struct buffer section = {0};
    AUTO_BUFFER struct buffer subsection = {0};
    const char *at = text + (text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    while (*(at += strspn(at, " \t\r\n")) && out->count < MAX_SETTINGS) {
        if (*at == '[') {
            at = take_section(at + 1, &section, &subsection);
            continue;
        }
        AUTO_BUFFER struct buffer name = {0};
        AUTO_BUFFER struct buffer value = {0};
        at = take_word(at, &name);
        at += strspn(at, " \t");
        if (name.length && *at == '=')
            at = take_value(at + 1, &value);
        if (value.length && section.length + subsection.length <= MAX_SECTION_BYTES)
            *VECTOR_PUSH(out) = (struct git_setting){
                .key = xasprintf("%s.%s", buffer_text(&section), buffer_text(&name)),
                .subsection = xstrdup(buffer_text(&subsection)),
                .value = xstrdup(buffer_text(&value)),
            };
        at += strcspn(at, "\n");
    }
}

void git_config_read(const char *path, git_settings *out)
{
    AUTO_BUFFER struct buffer text = {0};
    if (read_regular(path, MAX_CONFIG_BYTES, &text))
        git_config_parse(buffer_text(&text), out);
}

const char *git_config_get(const git_settings *settings, const char *key)
{
    const char *value = NULL;
    VECTOR_FOR_EACH (setting, settings)
        if (!*setting->subsection && !strcmp(setting->key, key))
            value = setting->value;
    return value;
}

bool git_setting_is_include(const struct git_setting *setting)
{
    return !strcmp(setting->key, "include.path") || !strcmp(setting->key, "includeif.path");
}

char *git_config_path(const char *value, const char *directory, const char *home)
{
    if (strlen(value) >= PATH_MAX)
        return NULL;
    if (text_starts_with(value, "~/"))
        return home ? path_join(home, value + 2) : NULL;
    return value[0] == '/' ? xstrdup(value) : path_join(directory, value);
}

void git_settings_free(git_settings *settings)
{
    VECTOR_FOR_EACH (setting, settings) {
        free(setting->key);
        free(setting->subsection);
        free(setting->value);
    }
    free(settings->items);
    *settings = (git_settings){0};
}

struct resolved git_follow_pointer(struct resolver *resolver, const char *directory,
                                   const char *name, const char *prefix)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_BUFFER struct buffer text = {0};
    if (!read_regular(path, PATH_MAX, &text) || !text_starts_with(buffer_text(&text), prefix))
        return (struct resolved){0};
    const char *start = buffer_text(&text) + strlen(prefix);
    AUTO_FREE char *target = xstrndup(start, strcspn(start, "\r\n"));
    return *target ? resolver_follow_from(resolver, directory, target) : (struct resolved){0};
}
