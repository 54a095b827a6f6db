#include "snapshot/description.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "base/cleanup.h"
#include "log/encode.h"

static const char *const states[] = {[SNAPSHOT_OPEN] = "open",
                                     [SNAPSHOT_ENDED] = "ended",
                                     [SNAPSHOT_UNDOING] = "undoing",
                                     [SNAPSHOT_UNDONE] = "undone"};

static void write_root(struct buffer *out, const char *key, const struct entry *root)
{
    buffer_printf(
        out, ",\"%s\":[%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
        key, root->mode, root->owner, root->group, root->content.pack, root->content.offset,
        root->content.size);
}

static void write_pattern(struct buffer *out, const struct path_pattern *pattern)
{
    buffer_add_text(out, "{\"path\":");
    encode_string(out, pattern->path);
    encode_member(out, "name", pattern->name);
    buffer_add_text(out, pattern->any_depth ? ",\"any_depth\":true}" : "}");
}

static void write_secrets(struct buffer *out, const struct secrets *secrets)
{
    buffer_add_text(out, ",\"denied\":[");
    VECTOR_FOR_EACH (rule, &secrets->rules.files) {
        buffer_add_text(out, rule == secrets->rules.files.items ? "[" : ",[");
        write_pattern(out, &rule->pattern);
        VECTOR_FOR_EACH (except, &rule->except) {
            buffer_add_char(out, ',');
            write_pattern(out, except);
        }
        buffer_add_char(out, ']');
    }
    buffer_add_char(out, ']');
}

static void write_uses(struct buffer *out, const char *key, const pack_uses *uses)
{
    buffer_printf(out, ",\"%s\":[", key);
    VECTOR_FOR_EACH (use, uses)
        buffer_printf(out, "%s[%" PRIu64 ",%" PRId64 "]", use == uses->items ? "" : ",", use->pack,
                      (int64_t)use->bytes);
    buffer_add_char(out, ']');
}

void description_write(const struct snapshot *snapshot, struct buffer *out)
{
    buffer_printf(out, "{\"format\":%d", STORE_FORMAT);
    encode_member(out, "name", snapshot->name);
    encode_member(out, "workspace", snapshot->workspace);
    encode_member(out, "state", states[snapshot->state]);
    write_root(out, "before", &snapshot->before);
    write_root(out, "after", &snapshot->after);
    write_uses(out, "latest_uses", &snapshot->latest_uses);
    write_uses(out, "packs", &snapshot->packs);
    write_secrets(out, &snapshot->secrets);
    buffer_add_text(out, "}\n");
}

static uint64_t number_at(const json_t *array, size_t index)
{
    return (uint64_t)json_integer_value(json_array_get(array, index));
}

static struct entry read_root(const json_t *root)
{
    return (struct entry){.mode = (uint32_t)number_at(root, 0),
                          .owner = (uint32_t)number_at(root, 1),
                          .group = (uint32_t)number_at(root, 2),
                          .content = {number_at(root, 3), number_at(root, 4), number_at(root, 5)}};
}

static void read_uses(const json_t *list, pack_uses *out)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        *VECTOR_PUSH(out) = (struct pack_use){number_at(json_array_get(list, i), 0),
                                              number_at(json_array_get(list, i), 1)};
}

static char *read_bytes(const json_t *object, const char *key)
{
    char *text = xstrdup_or_null(json_string_value(json_object_get(object, key)));
    if (text)
        encode_undo(text);
    return text;
}

static bool read_pattern(const json_t *pattern, struct path_pattern *out)
{
    *out = (struct path_pattern){read_bytes(pattern, "path"), read_bytes(pattern, "name"),
                                 json_is_true(json_object_get(pattern, "any_depth"))};
    return out->path && *out->path == '/' && (out->name || !out->any_depth);
}

static bool read_secrets(const json_t *rules, struct secrets *out)
{
    bool is_valid = json_is_array(rules);
    for (size_t i = 0; is_valid && i < json_array_size(rules); i++) {
        const json_t *patterns = json_array_get(rules, i);
        struct file_rule *rule = VECTOR_PUSH(&out->rules.files);
        rule->effects = FILE_DENY;
        is_valid = read_pattern(json_array_get(patterns, 0), &rule->pattern);
        for (size_t except = 1; is_valid && except < json_array_size(patterns); except++)
            is_valid = read_pattern(json_array_get(patterns, except), VECTOR_PUSH(&rule->except));
    }
    return is_valid;
}

int description_read(const struct buffer *text, struct snapshot *out)
{
    json_auto_t *all = json_loads(buffer_text(text), 0, NULL);
    json_int_t format = json_integer_value(json_object_get(all, "format"));
    if (format > STORE_FORMAT)
        return -EPROTONOSUPPORT;
    const char *state = json_string_value(json_object_get(all, "state"));
    out->name = read_bytes(all, "name");
    out->workspace = read_bytes(all, "workspace");
    if (format < 1 || !state || !out->name || !out->workspace || *out->workspace != '/' ||
        !read_secrets(json_object_get(all, "denied"), &out->secrets))
        return -EBADMSG;
    out->before = read_root(json_object_get(all, "before"));
    out->after = read_root(json_object_get(all, "after"));
    read_uses(json_object_get(all, "latest_uses"), &out->latest_uses);
    read_uses(json_object_get(all, "packs"), &out->packs);
    for (out->state = 0; out->state < ARRAY_SIZE(states); out->state++)
        if (!strcmp(state, states[out->state]))
            return 0;
    return -EBADMSG;
}
