#include "workspace/git/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
    MAX_SECTION_BYTES = 1024, /* each setting holds a copy */
};

int git_read_file(const char *path, size_t limit, struct buffer *out)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd < 0 ? -errno : file_read_fd(fd, limit, out);
}

static const char *take_word(const char *at, struct buffer *out)
{
    for (; isalnum((unsigned char)*at) || *at == '-' || *at == '.'; at++)
        buffer_add_char(out, (char)tolower((unsigned char)*at));
    return at;
}

/* Starts after the opening bracket. Gives "section" or "section.subsection". */
static const char *take_section(const char *at, struct buffer *section)
{
    buffer_truncate(section, 0);
    at = take_word(at, section);
    at += strspn(at, " \t");
    if (*at == '"') {
        buffer_add_char(section, '.');
        for (at++; *at && *at != '"' && *at != '\n'; at++) {
            at += *at == '\\' && at[1];
            buffer_add_char(section, *at);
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
    while (*at && *at != '\n' && (is_quoted || (*at != '#' && *at != ';'))) {
        char character = *at++;
        bool is_space = strchr(" \t\r", character) != NULL;
        if (character == '"')
            is_quoted = !is_quoted;
        else if (character == '\\')
            at = take_escape(at, out);
        else if (is_quoted || out->length || !is_space)
            buffer_add_char(out, character);
        if (is_quoted || !is_space)
            solid_length = out->length;
    }
    buffer_truncate(out, solid_length);
    return at;
}

void git_settings_add(git_settings *settings, const char *name, const char *value)
{
    const char *first = strchr(name, '.');
    const char *last = strrchr(name, '.');
    /* An empty subsection is not the lack of one, and means nothing to git. */
    if (!first || last == first + 1)
        return;
    char *key = xasprintf("%.*s%s", (int)(first - name), name, last);
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    *VECTOR_PUSH(settings) = (struct git_setting){
        .key = key,
        .subsection = xstrndup(first + 1, first == last ? 0 : (size_t)(last - first - 1)),
        .value = xstrdup(value ? value : ""),
        .is_bare = !value,
    };
}

char *git_setting_name(const char *key, const char *subsection)
{
    size_t length = strcspn(key, ".");
    return xasprintf("%.*s%s%s%s", (int)length, key, *subsection ? "." : "", subsection,
                     key + length);
}

void git_config_parse(const char *text, git_settings *out)
{
    AUTO_BUFFER struct buffer section = {0};
    const char *at = text + (text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    while (*(at += strspn(at, " \t\r\n")) && out->count < GIT_MAX_SETTINGS) {
        if (*at == '[') {
            at = take_section(at + 1, &section);
            continue;
        }
        AUTO_BUFFER struct buffer name = {0};
        AUTO_BUFFER struct buffer value = {0};
        at = take_word(at, &name);
        at += strspn(at, " \t");
        bool has_value = *at == '=';
        if (has_value)
            at = take_value(at + 1, &value);
        if (name.length && section.length <= MAX_SECTION_BYTES) {
            AUTO_FREE char *whole = xasprintf("%s.%s", buffer_text(&section), buffer_text(&name));
            git_settings_add(out, whole, has_value ? buffer_text(&value) : NULL);
        }
        at += strcspn(at, "\n");
    }
}

size_t git_config_read(const char *path, git_settings *out)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = git_read_file(path, GIT_MAX_CONFIG_BYTES, &text);
    if (!result)
        git_config_parse(buffer_text(&text), out);
    return result == -EFBIG || out->count >= GIT_MAX_SETTINGS ? GIT_MAX_CONFIG_BYTES : text.length;
}

const struct git_setting *git_config_find(const git_settings *settings, const char *key,
                                          const char *subsection)
{
    const struct git_setting *last = NULL;
    VECTOR_FOR_EACH (setting, settings)
        if (!strcmp(setting->key, key) && !strcmp(setting->subsection, subsection))
            last = setting;
    return last;
}

const char *git_config_get(const git_settings *settings, const char *key)
{
    const struct git_setting *setting = git_config_find(settings, key, "");
    return setting ? setting->value : NULL;
}

bool git_setting_is_include(const struct git_setting *setting)
{
    return !strcmp(setting->key, "include.path") || !strcmp(setting->key, "includeif.path");
}

bool git_is_true(const char *value)
{
    return value && (!strcasecmp(value, "true") || !strcasecmp(value, "yes") ||
                     !strcasecmp(value, "on") || strtol(value, NULL, 0) != 0);
}

char *git_expand_home(const char *path, const char *home)
{
    if (path[0] != '~')
        return xstrdup(path);
    size_t length = strcspn(path, "/");
    if (length > 1) {
        AUTO_FREE char *user = xstrndup(path + 1, length - 1);
        const struct passwd *entry = getpwnam(user);
        home = entry ? entry->pw_dir : NULL;
    }
    return home ? xasprintf("%s%s", home, path + length) : NULL;
}

char *git_literal_path(const char *value, const char *directory, const char *home)
{
    AUTO_FREE char *path = *value && strlen(value) < PATH_MAX ? git_expand_home(value, home) : NULL;
    if (!path || path[0] == '/')
        return TAKE_PTR(path);
    return directory ? path_join(directory, path) : NULL;
}

const char *git_without_optional(const char *value)
{
    static const char prefix[] = ":(optional)";
    return value + (text_starts_with(value, prefix) ? strlen(prefix) : 0);
}

void git_settings_free(git_settings *settings)
{
    VECTOR_FOR_EACH (setting, settings) {
        free(setting->key);
        free(setting->subsection);
        free(setting->value);
        free(setting->file);
    }
    free(settings->items);
    *settings = (git_settings){0};
}

char *git_read_line(const char *directory, const char *name, const char *prefix)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_BUFFER struct buffer text = {0};
    if (git_read_file(path, PATH_MAX, &text) < 0 || !text_starts_with(buffer_text(&text), prefix))
        return NULL;
    const char *start = buffer_text(&text) + strlen(prefix);
    return xstrndup(start, strcspn(start, "\r\n"));
}

struct resolved git_follow_pointer(struct resolver *resolver, const char *directory,
                                   const char *name, const char *prefix)
{
    AUTO_FREE char *target = git_read_line(directory, name, prefix);
    return target && *target ? resolver_follow_from(resolver, directory, target)
                             : (struct resolved){0};
}

struct resolved git_configured_worktree(struct resolver *resolver, const char *gitdir)
{
    AUTO_FREE char *config = path_join(gitdir, "config");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_read(config, &settings);
    const char *worktree = git_config_get(&settings, "core.worktree");
    return worktree ? resolver_follow_from(resolver, gitdir, worktree) : (struct resolved){0};
}

bool git_is_linked_worktree(struct resolver *resolver, const char *top, const char *gitdir,
                            const char *common)
{
    AUTO_FREE char *place = xasprintf("%s/worktrees/%s", common, path_name(gitdir));
    AUTO_FREE char *pointer = path_join(top, ".git");
    AUTO_RESOLVED struct resolved back = git_follow_pointer(resolver, gitdir, "gitdir", "");
    return !strcmp(gitdir, place) && back.path && !strcmp(back.path, pointer);
}

struct resolved git_find_gitdir(struct resolver *resolver, const char *top)
{
    AUTO_RESOLVED struct resolved git = resolver_follow_from(resolver, top, ".git");
    if (S_ISDIR(git.mode))
        return resolver_follow(resolver, git.path);
    return git.mode ? git_follow_pointer(resolver, top, ".git", "gitdir: ") : (struct resolved){0};
}
