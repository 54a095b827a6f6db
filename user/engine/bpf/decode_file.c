/* The kernel reports only its verdict, so this asks the policy's evaluator for the rule. */
#include <string.h>
#include <sys/stat.h>

#include "engine/bpf/decode.h"
#include "policy/file_verdict.h"

#define UNIX_PREFIX "unix:"

/* The names come from the file upward, each with a NUL after it. */
static void add_names(struct buffer *path, const char *names, size_t length)
{
    if (!length) {
        buffer_add_char(path, '/');
        return;
    }
    /* A slash takes the place of each NUL, so this makes just the room, to fill from its end. */
    buffer_add(path, names, length);
    char *to = path->data + path->length;
    for (const char *end = names + length; names < end;) {
        size_t name_length = strnlen(names, (size_t)(end - names) - 1);
        to = memcpy(to - name_length, names, name_length);
        *--to = '/';
        names += name_length + 1;
    }
}

static enum file_type type_of(uint16_t mode)
{
    if (S_ISDIR(mode))
        return FILE_TYPE_DIRECTORY;
    if (S_ISLNK(mode))
        return FILE_TYPE_SYMLINK;
    return S_ISCHR(mode) || S_ISBLK(mode) ? FILE_TYPE_DEVICE : FILE_TYPE_REGULAR;
}

static struct file_facts read_facts(struct decoder *decoder, const struct event *event, size_t end,
                                    bool is_socket)
{
    struct buffer *path = &decoder->paths[end];
    uint8_t facts = event->facts[end];
    if (is_socket)
        buffer_add_text(path, UNIX_PREFIX);
    size_t start = path->length;
    if (facts & FACT_CUT)
        buffer_add_text(path, "/...");
    add_names(path, (const char *)(event + 1) + (end ? event->text_length[0] : 0),
              event->text_length[end]);
    return (struct file_facts){
        .path = path->data + start,
        .type = type_of(event->mode),
        .is_own = facts & FACT_OWN,
        .is_public = facts & FACT_PUBLIC,
        .has_other_links = facts & FACT_OTHER_LINKS,
    };
}

static enum file_op file_op_of(enum op op)
{
    switch (op) {
    case OP_WRITE:
        return FILE_OP_WRITE;
    case OP_EXEC:
        return FILE_OP_EXEC;
    case OP_CREATE:
        return FILE_OP_CREATE;
    case OP_REMOVE:
    case OP_RENAME:
    case OP_LINK:
        return FILE_OP_REMOVE;
    case OP_ATTR:
        return FILE_OP_ATTR;
    case OP_CONNECT:
    case OP_SEND:
        return FILE_OP_CONNECT;
    default:
        return FILE_OP_READ;
    }
}

/* For an exchange, the directory that was refused may be the destination. */
static void explain_move(struct decoder *decoder, const struct file_facts *source,
                         const struct file_facts *destination, struct decision *out)
{
    struct file_facts directory = *source;
    directory.type = FILE_TYPE_DIRECTORY;
    struct file_verdict verdict = file_check_rename(decoder->policy, &directory, destination);
    if (verdict.error && verdict.rule)
        out->rule = verdict.rule->origin.text;
    AUTO_FREE char *remedy = file_move_remedy(&verdict);
    buffer_add_text(&decoder->remedy, remedy);
    /* After EXDEV, mv copies the directory by itself. */
    out->is_probe = !strcmp(decoder->comm, "mv");
}

void decode_file(struct decoder *decoder, const struct event *event, struct decision *out)
{
    const struct policy *policy = decoder->policy;
    enum file_op op = file_op_of(out->op);
    struct file_facts object = read_facts(decoder, event, 0, op == FILE_OP_CONNECT);
    struct file_verdict verdict = file_check(policy, op, &object);

    /* The target is the end that was refused, and the source if neither or both were. */
    if (out->op == OP_RENAME || out->op == OP_LINK) {
        struct file_facts destination = read_facts(decoder, event, 1, false);
        struct file_verdict arrival = file_check(policy, FILE_OP_CREATE, &destination);
        out->other = destination.path;
        if (event->cause == CAUSE_MOVE) {
            explain_move(decoder, &object, &destination, out);
            return;
        }
        if (!verdict.error && arrival.error) {
            out->other = object.path;
            out->target = destination.path;
            object = destination;
            verdict = arrival;
            op = FILE_OP_CREATE;
        }
    }
    if (event->refused && event->rule && event->rule <= policy->files.count &&
        (!verdict.error || !verdict.rule))
        verdict = (struct file_verdict){EACCES, &policy->files.items[event->rule - 1]};
    if (!verdict.error != !event->refused)
        return;
    /* git, for one, tidies up by trying rmdir on each parent until one is not empty. */
    if (out->op == OP_REMOVE && S_ISDIR(event->mode) && verdict.rule &&
        verdict.rule->effects == FILE_FIXED)
        out->is_probe = true;
    if (verdict.rule)
        out->rule = verdict.rule->origin.text;
    if (!event->refused || event->cause != CAUSE_RULES || event->facts[0] & FACT_CUT)
        return;
    out->reason = file_reason(policy, op, &object, &verdict);
    file_add_remedy(&decoder->remedy, policy, op, &object, &verdict);
}
