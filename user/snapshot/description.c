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
    buffer_printf(out, ",\"%s\":[%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", key, root->mode,
                  root->content.pack, root->content.offset, root->content.size);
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
    buffer_add_text(out, "}\n");
}

static uint64_t number_at(const json_t *array, size_t index)
{
    return (uint64_t)json_integer_value(json_array_get(array, index));
}

static struct entry read_root(const json_t *root)
{
    return (struct entry){.mode = (uint32_t)number_at(root, 0),
                          .content = {number_at(root, 1), number_at(root, 2), number_at(root, 3)}};
}

static void read_uses(const json_t *list, pack_uses *out)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        *VECTOR_PUSH(out) = (struct pack_use){number_at(json_array_get(list, i), 0),
                                              number_at(json_array_get(list, i), 1)};
}

int description_read(const struct buffer *text, struct snapshot *out)
{
    json_auto_t *all = json_loads(buffer_text(text), 0, NULL);
    json_int_t format = json_integer_value(json_object_get(all, "format"));
    const char *name;
    const char *workspace;
    const char *state;
    if (format > STORE_FORMAT)
        return -EPROTONOSUPPORT;
    if (json_unpack(all, "{ss ss ss}", "name", &name, "workspace", &workspace, "state", &state))
        return -EBADMSG;
    out->name = xstrdup(name);
    out->workspace = xstrdup(workspace);
    encode_undo(out->workspace);
    out->before = read_root(json_object_get(all, "before"));
    out->after = read_root(json_object_get(all, "after"));
    read_uses(json_object_get(all, "latest_uses"), &out->latest_uses);
    read_uses(json_object_get(all, "packs"), &out->packs);
    for (out->state = 0; out->state < ARRAY_SIZE(states); out->state++)
        if (!strcmp(state, states[out->state]))
            return 0;
    return -EBADMSG;
}
