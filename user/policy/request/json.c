#include "policy/request/json.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "policy/pattern.h"
#include "policy/request_path.h"

enum {
    MAX_LOGGED_VALUE = 100,
    MAX_INDEX_DIGITS = 9,
};

/* Under another type or charset, a server could read the same bytes as a form or other text. */
static bool is_json_type(const char *type)
{
    AUTO_BUFFER struct buffer plain = {0};
    for (; type && *type; type++)
        if (!strchr(" \t\"", *type))
            buffer_add_char(&plain, (char)tolower((unsigned char)*type));
    if (text_ends_with(buffer_text(&plain), ";charset=utf-8"))
        buffer_truncate(&plain, plain.length - strlen(";charset=utf-8"));
    const char *text = buffer_text(&plain);
    return !strcmp(text, "application/json") ||
           (text_starts_with(text, "application/") && text_ends_with(text, "+json") &&
            !strpbrk(text, ";,") && !strstr(text, "urlencoded"));
}

static const char *find_problem(const struct request_facts *facts)
{
    if (facts->body.is_whole && !facts->body.length)
        return "it has no body to judge";
    if (facts->content_encoding && strcasecmp(facts->content_encoding, "identity") != 0)
        return "the body is encoded, so it cannot be judged";
    if (!is_json_type(facts->content_type))
        return "the body's Content-Type is not JSON in UTF-8";
    return facts->body.length > REQUEST_MAX_JUDGED_BYTES ? "the body is larger than 1 MiB" : NULL;
}

json_t *json_body_parse(const struct request_facts *facts, struct request_fit *fit)
{
    const char *problem = find_problem(facts);
    if (problem) {
        request_fit_refuse(fit, "%s", problem);
        return NULL;
    }
    if (!facts->body.is_whole) {
        fit->outcome = FIT_NEEDS_BODY;
        return NULL;
    }
    json_error_t error;
    json_t *root =
        json_loadb(facts->body.bytes, facts->body.length, JSON_REJECT_DUPLICATES, &error);
    /* The error's own text quotes the body, which must not reach the log. */
    if (!root && json_error_code(&error) == json_error_duplicate_key)
        request_fit_refuse(fit, "the body has a repeated key");
    else if (!root)
        request_fit_refuse(fit, "the body is malformed JSON at byte %d", error.position);
    return root;
}

/* Takes a character off a key, as parsers compare them that ignore case, '_' and '-'. */
static uint32_t take_folded(const char **key)
{
    *key += strspn(*key, "_-");
    uint32_t character = 0;
    size_t length = **key ? text_decode(*key, &character) : 0;
    *key += length;
    switch (character) {
    case 0x130: /* the dotted capital I and the dotless i */
    case 0x131:
        return 'i';
    case 0x17f: /* the long s */
        return 's';
    case 0x212a: /* the Kelvin sign */
        return 'k';
    default: /* Without Unicode's tables, any two other letters might be one. */
        return character < 0x80 ? (uint32_t)tolower((int)character) : 0x80;
    }
}

static bool keys_are_alike(const char *one, const char *other)
{
    for (uint32_t character; (character = take_folded(&one)) == take_folded(&other);)
        if (!character)
            return true;
    return false;
}

/* Takes "/NAME" off a pointer, and undoes its escapes. */
static char *take_name(const char **pointer)
{
    struct buffer name = {0};
    const char *at = *pointer + 1;
    for (; *at && *at != '/'; at++) {
        if (*at == '~' && at[1])
            buffer_add_char(&name, *++at == '1' ? '/' : '~');
        else
            buffer_add_char(&name, *at);
    }
    *pointer = at;
    return buffer_take(&name);
}

static json_t *item_of(const json_t *array, const char *index)
{
    size_t digits = strspn(index, "0123456789");
    bool is_index = digits && digits <= MAX_INDEX_DIGITS && !index[digits];
    return is_index ? json_array_get(array, strtoul(index, NULL, 10)) : NULL;
}

static json_t *follow(json_t *value, const char *pointer, bool *is_ambiguous)
{
    while (value && *pointer) {
        AUTO_FREE char *name = take_name(&pointer);
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            const char *key = json_object_iter_key(at);
            *is_ambiguous |= strcmp(key, name) != 0 && keys_are_alike(key, name);
        }
        value = json_is_array(value) ? item_of(value, name) : json_object_get(value, name);
    }
    return value;
}

static bool is_listed(const struct json_rule *rule, const json_t *value)
{
    VECTOR_FOR_EACH (text, &rule->values) {
        json_auto_t *wanted = json_loads(*text, JSON_DECODE_ANY, NULL);
        if (json_is_string(wanted) && json_is_string(value)
                ? glob_matches(json_string_value(wanted), json_string_value(value),
                               json_string_length(value))
                : json_equal(wanted, value))
            return true;
    }
    return false;
}

/* Only the short values that the rule asks about are logged, never the rest of the body. */
static char *describe(const struct request_rule *entry, json_t *element)
{
    json_auto_t *seen = json_object();
    VECTOR_FOR_EACH (rule, &entry->json) {
        json_t *value = follow(element, rule->pointer, &(bool){false});
        if (json_is_object(value) || json_is_array(value) ||
            json_string_length(value) > MAX_LOGGED_VALUE)
            return NULL;
        if (value)
            json_object_set(seen, rule->pointer, value);
    }
    AUTO_FREE char *text = json_object_size(seen) ? json_dumps(seen, JSON_COMPACT) : NULL;
    return text ? xasprintf("JSON %s", text) : NULL;
}

bool json_body_fit(const struct request_rule *entry, json_t *element, struct request_fit *fit)
{
    VECTOR_FOR_EACH (rule, &entry->json) {
        bool is_ambiguous = false;
        const json_t *value = follow(element, rule->pointer, &is_ambiguous);
        if (!is_ambiguous && is_listed(rule, value)) {
            fit->closeness++;
            continue;
        }
        free(TAKE_PTR(fit->operation));
        if (is_ambiguous)
            return request_fit_refuse(fit, "the body has a key that some servers take for %s",
                                      rule->pointer);
        fit->operation = entry->graphql ? NULL : describe(entry, element);
        fit->is_unlisted = true;
        return request_fit_refuse(
            fit, value ? "the rule does not list this %s" : "the body has no %s", rule->pointer);
    }
    if (entry->graphql)
        free(TAKE_PTR(fit->operation));
    else if (!fit->operation)
        fit->operation = describe(entry, element);
    return true;
}

bool json_body_is_shadowed(const struct request_rule *entry, const char *query)
{
    for (size_t length; *query; query += length + (query[length] != '\0')) {
        length = strcspn(query, "&;");
        AUTO_FREE char *key = xstrndup(query, strcspn(query, "=&;"));
        key[percent_decode(key, strlen(key), key)] = '\0';
        char *start = key + strspn(key, "[ +");
        start[strcspn(start, "[].")] = '\0';
        VECTOR_FOR_EACH (rule, &entry->json) {
            const char *pointer = rule->pointer;
            AUTO_FREE char *name = take_name(&pointer);
            if (keys_are_alike(start, name))
                return true;
        }
    }
    return false;
}
