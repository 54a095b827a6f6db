#include "workspace/registries/logins.h"

#include <fcntl.h>
#include <string.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "policy/read/profile.h"
#include "workspace/settings/carry.h"

#define BLANKS " \t\r\n"

enum {
    MAX_FILE_BYTES = 256 << 10,
};

static char *take_word(const char **at)
{
    const char *start = *at + strspn(*at, BLANKS);
    bool is_quoted = *start == '"';
    size_t length = strcspn(start + is_quoted, is_quoted ? "\"" : BLANKS);
    *at = start + is_quoted + length;
    *at += is_quoted && **at;
    return xstrndup(start + is_quoted, length);
}

/* Notes MACHINE.login and MACHINE.password. The `default` entry is for no host in particular. */
static bool read_netrc(const struct carrier *carrier, const char *text, struct buffer *out)
{
    (void)out;
    AUTO_FREE char *machine = NULL;
    while (*text) {
        AUTO_FREE char *word = take_word(&text);
        if (*word == '#') {
            text = strchrnul(text, '\n');
        } else if (!strcmp(word, "default") || !strcmp(word, "macdef")) {
            break;
        } else if (!strcmp(word, "machine")) {
            free(machine);
            machine = take_word(&text);
        } else if (machine) {
            AUTO_FREE char *name = xasprintf("%s.%s", machine, word);
            AUTO_FREE char *value = take_word(&text);
            carry_note_raw(carrier, name, value);
        }
    }
    return true;
}

static void read_login_file(struct policy_builder *builder, const char *tool, const char *written,
                            carry_filter *filter)
{
    AUTO_FREE char *path = profile_expand(builder, written);
    if (!path || !registry_trusts_source(builder, path))
        return;
    AUTO_RESOLVED struct resolved file = resolver_follow(&builder->resolver, path);
    AUTO_CLOSE int fd =
        S_ISREG(file.mode) ? tree_open(AT_FDCWD, file.path, O_RDONLY | O_NONBLOCK, 0) : -1;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer unused = {0};
    size_t settings = builder->policy.settings.count;
    size_t registries = builder->policy.registries.count;
    if (fd >= 0 && file_read_fd(fd, MAX_FILE_BYTES, &text) == 0)
        (void)filter(&(struct carrier){builder, tool, path, NULL}, buffer_text(&text), &unused);
    policy_truncate_settings(&builder->policy, settings, registries);
}

void registries_read_login_files(struct policy_builder *builder)
{
    read_login_file(builder, "netrc", "${NETRC:-~/.netrc}", read_netrc);
    read_login_file(builder, "cargo", "${CARGO_HOME:-~/.cargo}/credentials.toml", carry_toml);
}

/* The value, or that of the variable that "${NAME}" or Maven's "${env.NAME}" stands for. */
static char *expand(struct policy_builder *builder, const struct raw_setting *setting)
{
    const char *value = setting->value;
    if (!registry_trusts_source(builder, setting->source))
        return NULL;
    if (text_starts_with(value, "${") && text_ends_with(value, "}")) {
        value += text_starts_with(value, "${env.") ? strlen("${env.") : strlen("${");
        AUTO_FREE char *name = xstrndup(value, strcspn(value, ":-?}"));
        value = builder_getenv(builder, name);
    }
    return value && *value ? xstrdup(value) : NULL;
}

/* The value of the tool's last setting whose name is the prefix and then the ending; or NULL. */
static char *find(struct policy_builder *builder, const char *tool, const char *prefix,
                  const char *ending)
{
    AUTO_FREE char *name = xasprintf("%s%s", prefix, ending);
    const struct raw_setting *found = NULL;
    VECTOR_FOR_EACH (setting, &builder->raw_settings)
        if (!strcmp(setting->tool, tool) && !strcasecmp(setting->name, name))
            found = setting;
    return found ? expand(builder, found) : NULL;
}

static char *join_login(const char *user, const char *password)
{
    return user && password ? xasprintf("%s:%s", user, password) : NULL;
}

/* `key` is "//HOST/PATH/:". */
static void add_npm_login(struct policy_builder *builder, const char *key,
                          const struct registry_site *place, registry_sites *out)
{
    AUTO_FREE char *user = find(builder, "npm", key, "username");
    AUTO_FREE char *encoded = find(builder, "npm", key, "_password");
    AUTO_BUFFER struct buffer password = {0};
    registry_sites_add_login(out, place, place->path, find(builder, "npm", key, "_authToken"),
                             "Bearer {}");
    registry_sites_add_login(out, place, place->path, find(builder, "npm", key, "_auth"),
                             "Basic {}");
    if (encoded && base64_add_decoded(&password, encoded, strlen(encoded)))
        registry_sites_add_login(out, place, place->path, join_login(user, password.data), "basic");
}

static void add_yarn_login(struct policy_builder *builder, const char *prefix,
                           const struct registry_site *place, registry_sites *out)
{
    char *login = find(builder, "yarn", prefix, "npmAuthIdent");
    registry_sites_add_login(out, place, place->path, find(builder, "yarn", prefix, "npmAuthToken"),
                             "Bearer {}");
    registry_sites_add_login(out, place, place->path, login,
                             login && strchr(login, ':') ? "basic" : "Basic {}");
}

/* Each key for the registry's host counts, since a tarball may lie under another of its paths. */
void registry_logins_of_npm(struct policy_builder *builder, const struct raw_setting *setting,
                            const struct registry_site *registry, registry_sites *out)
{
    if (setting && !strcmp(setting->tool, "yarn")) {
        const char *dot = strrchr(setting->name, '.');
        AUTO_FREE char *prefix =
            xstrndup(setting->name, dot ? (size_t)(dot + 1 - setting->name) : 0);
        add_yarn_login(builder, prefix, registry, out);
    }
    VECTOR_FOR_EACH (each, &builder->raw_settings) {
        bool is_yarn = text_starts_with(each->name, "npmRegistries.");
        const char *start = each->name + (is_yarn ? strlen("npmRegistries.") : 0);
        const char *end = strrchr(start, is_yarn ? '.' : ':');
        AUTO_FREE char *url = xstrndup(start, end ? (size_t)(end - start) : 0);
        AUTO(registry_site_free) struct registry_site place = {0};
        if (!end || !registry_site_parse(url, &place) || strcmp(place.host, registry->host) != 0)
            continue;
        place.is_http = registry->is_http;
        AUTO_FREE char *key = xstrndup(each->name, (size_t)(end + 1 - each->name));
        (is_yarn ? add_yarn_login : add_npm_login)(builder, key, &place, out);
    }
}

void registry_logins_of_netrc(struct policy_builder *builder, const struct raw_setting *setting,
                              const struct registry_site *registry, registry_sites *out)
{
    (void)setting;
    AUTO_FREE char *machine = xstrndup(registry->host, strcspn(registry->host, ":"));
    AUTO_FREE char *user = find(builder, "netrc", machine, ".login");
    AUTO_FREE char *password = find(builder, "netrc", machine, ".password");
    registry_sites_add_login(out, registry, registry->path, join_login(user, password), "basic");
}

/* The setting is registries.NAME.index, or the variable CARGO_REGISTRIES_NAME_INDEX. */
void registry_logins_of_cargo(struct policy_builder *builder, const struct raw_setting *setting,
                              const struct registry_site *registry, registry_sites *out)
{
    if (!setting || !carry_name_is_among("registries.*.index cargoregistries*index", setting->name))
        return;
    const char *start = strcasestr(setting->name, "registries");
    size_t around = strlen("registries.") + strlen(".index");
    if (!start || strlen(start) <= around)
        return;
    AUTO_FREE char *name = xstrndup(start + strlen("registries."), strlen(start) - around);
    AUTO_FREE char *key = xasprintf("registries.%s", name);
    AUTO_FREE char *variable = xasprintf("CARGO_REGISTRIES_%s", name);
    for (char *at = variable; (at = strchr(at, '-'));)
        *at = '_';
    char *token = find(builder, "environment", variable, "_TOKEN");
    registry_sites_add_login(out, registry, registry->path,
                             token ? token : find(builder, "cargo", key, ".token"), "{}");
}

/* A child of the XML element that `leaf` is in. Elements end at a setting with a shorter name. */
static char *find_sibling(struct policy_builder *builder, const struct raw_setting *leaf,
                          const char *tag)
{
    size_t length = (size_t)(strrchr(leaf->name, '.') + 1 - leaf->name);
    const struct raw_setting *first = builder->raw_settings.items;
    const struct raw_setting *at = leaf;
    while (at > first && !strncmp(at[-1].name, leaf->name, length))
        at--;
    for (; at < first + builder->raw_settings.count && !strncmp(at->name, leaf->name, length); at++)
        if (!strcmp(at->name + length, tag))
            return expand(builder, at);
    return NULL;
}

void registry_logins_of_maven(struct policy_builder *builder, const struct raw_setting *setting,
                              const struct registry_site *registry, registry_sites *out)
{
    AUTO_FREE char *id =
        setting && !strcmp(setting->tool, "maven") ? find_sibling(builder, setting, "id") : NULL;
    VECTOR_FOR_EACH (each, &builder->raw_settings) {
        if (!id || strcmp(each->name, "settings.servers.server.id") != 0 ||
            strcmp(each->value, id) != 0)
            continue;
        AUTO_FREE char *user = find_sibling(builder, each, "username");
        AUTO_FREE char *password = find_sibling(builder, each, "password");
        if (password && (*password == '{' || strchr(password, '&')))
            builder_warn(builder, WARN_EXEC,
                         "%s: the password of %s is encrypted or has an XML entity, so it is not "
                         "used; write ${env.NAME} there",
                         each->source, id);
        else
            registry_sites_add_login(out, registry, registry->path, join_login(user, password),
                                     "basic");
    }
}
