#include "init/files/check.h"

#include <fcntl.h>
#include <string.h>

#include "init/files/descriptor.h"
#include "init/files/finding.h"
#include "init/files/held.h"
#include "init/files/own.h"
#include "init/launcher.h"
#include "log/causes.h"
#include "log/probe.h"

static bool is_probe(const struct caller *caller, enum op op, const struct finding *finding)
{
    const struct file_rule *rule = finding->verdict.rule;
    /* git, for one, tidies up by trying rmdir on each parent until one is not empty. */
    if (op == OP_REMOVE && finding->facts.type == FILE_TYPE_DIRECTORY)
        return rule && rule->effects == FILE_FIXED;
    AUTO_FREE char *name = caller_name(caller);
    /* After EXDEV, mv copies the directory by itself. */
    if (op == OP_RENAME && finding->verdict.error == EXDEV)
        return !strcmp(name, "mv");
    return finding->is_of_process && is_process_lister(name);
}

/* For a snapshot, which needs to know no more than this. */
static void report_change(const struct caller *caller, enum op op, const char *path,
                          const char *other)
{
    if (caller->sandbox->options.reports_changes && op_is_on_file(op) && op != OP_READ &&
        op != OP_EXEC)
        launcher_send_decision(caller->sandbox,
                               &(struct decision){.op = op, .target = path, .other = other});
}

void check_note_opened(const struct caller *caller, const struct lookup *place)
{
    if (caller->sandbox->options.log_allowed)
        (void)caller_decide(caller, (struct decision){.op = OP_WRITE, .target = place->path}, 0);
    else
        report_change(caller, OP_WRITE, place->path, NULL);
}

void check_note_replaced(const struct caller *caller, const struct lookup *from,
                         const struct lookup *to)
{
    report_change(caller, OP_RENAME, from->path, to->path);
}

static int decide(const struct caller *caller, enum op op, const struct finding *finding,
                  const char *other)
{
    const struct file_verdict *verdict = &finding->verdict;
    const struct policy *policy = caller_policy(caller);
    if (!verdict->error && !caller->sandbox->options.log_allowed)
        report_change(caller, op, finding->facts.path, other);
    if (verdict->error == ENOENT || (!verdict->error && !caller->sandbox->options.log_allowed))
        return -verdict->error;
    AUTO_FREE char *target =
        xasprintf("%s%s", finding->op == FILE_OP_CONNECT ? "unix:" : "", finding->facts.path);
    AUTO_FREE char *remedy = NULL;
    struct decision decision = {.op = op,
                                .target = target,
                                .other = other,
                                .rule = verdict->rule ? verdict->rule->origin.text : NULL,
                                .reason = finding->cause,
                                .is_probe = verdict->error && is_probe(caller, op, finding)};
    if (op == OP_RENAME && verdict->error == EXDEV) {
        decision.reason = CAUSE_TEXT_MOVE;
        remedy = file_move_remedy(verdict);
    } else if (verdict->error && !finding->cause) {
        decision.reason = file_reason(policy, finding->op, &finding->facts, verdict);
        remedy = file_remedy(policy, finding->op, &finding->facts, verdict);
    }
    decision.remedy = remedy;
    return caller_decide(caller, decision, verdict->error);
}

static struct finding find(const struct caller *caller, enum file_op op, const struct lookup *file)
{
    return finding_make(caller, op, file, file->status.st_mode);
}

/* What the file's own permissions refuse is not the sandbox's denial, and no flag would help. */
static int decide_access(const struct caller *caller, enum op op, const struct finding *finding,
                         const struct lookup *file, int access)
{
    if (finding->verdict.error &&
        faccessat(AT_FDCWD, descriptor_link(file->object).text, access, 0) < 0 && errno == EACCES)
        return -EACCES;
    return decide(caller, op, finding, NULL);
}

int check_open(const struct caller *caller, const struct lookup *file, bool reads, bool writes)
{
    if (!file->path)
        return 0;
    struct finding finding = find(caller, writes ? FILE_OP_WRITE : FILE_OP_READ, file);
    /* Only for a device does the right to write not include the right to read. */
    if (!finding.verdict.error && writes && reads && finding.facts.type == FILE_TYPE_DEVICE) {
        struct finding of_read = find(caller, FILE_OP_READ, file);
        finding = of_read.verdict.error ? of_read : finding;
    }
    if (finding.verdict.error && held_may_reopen(&file->status, reads, writes))
        finding = (struct finding){.op = finding.op, .facts = finding.facts};
    return decide_access(caller, writes ? OP_WRITE : OP_READ, &finding, file,
                         (reads ? R_OK : 0) | (writes ? W_OK : 0));
}

bool check_is_readable(const struct caller *caller, const struct lookup *file)
{
    return !file->path || !find(caller, FILE_OP_READ, file).verdict.error;
}

int check_file(const struct caller *caller, enum op op, const struct lookup *file)
{
    if (op == OP_READ || op == OP_WRITE)
        return check_open(caller, file, op == OP_READ, op == OP_WRITE);
    if (op == OP_ATTR)
        return check_attribute(caller, file, ATTRIBUTE_ANY);
    if (!file->path)
        return 0;
    if (op == OP_EXEC) {
        struct finding finding = find(caller, FILE_OP_EXEC, file);
        return decide_access(caller, op, &finding, file, X_OK);
    }
    struct finding finding = find(caller, op == OP_REMOVE ? FILE_OP_REMOVE : FILE_OP_CONNECT, file);
    return decide(caller, op, &finding, NULL);
}

int check_create(const struct caller *caller, const struct lookup *place, mode_t type)
{
    struct finding finding = finding_make(caller, FILE_OP_CREATE, place, type);
    return decide(caller, OP_CREATE, &finding, NULL);
}

static void forbid(struct finding *finding)
{
    finding->cause = CAUSE_TEXT_NEVER;
    if (!finding->verdict.error)
        finding->verdict = (struct file_verdict){.error = EACCES};
}

int check_attribute(const struct caller *caller, const struct lookup *file,
                    enum attribute_change change)
{
    if (!file->path)
        return 0;
    struct finding finding =
        find(caller, change == ATTRIBUTE_TOUCH ? FILE_OP_WRITE : FILE_OP_ATTR, file);
    if (change == ATTRIBUTE_FORBIDDEN)
        forbid(&finding);
    if (change == ATTRIBUTE_SAME_MODE && finding.facts.has_other_links && !finding.cause) {
        finding.facts.has_other_links = false;
        finding.verdict = file_check(caller_policy(caller), FILE_OP_ATTR, &finding.facts);
    }
    return decide(caller, OP_ATTR, &finding, NULL);
}

struct move {
    struct finding source;
    struct finding arrival;
    struct file_verdict verdict; /* on the whole */
};

static struct move judge_move(const struct caller *caller, enum op op, const struct lookup *from,
                              const struct lookup *to)
{
    struct move move = {.source = find(caller, FILE_OP_REMOVE, from),
                        .arrival = finding_make(caller, FILE_OP_CREATE, to, from->status.st_mode)};
    move.source.facts.is_own = own_is_entry(from);
    move.verdict = (op == OP_LINK ? file_check_link : file_check_rename)(
        caller_policy(caller), &move.source.facts, &move.arrival.facts);
    if (move.source.cause || move.arrival.cause)
        move.verdict.error = EACCES;
    return move;
}

/* The target is the end that was refused, and the source if neither or both were. */
static int decide_move(const struct caller *caller, enum op op, struct move *move,
                       const struct lookup *from, const struct lookup *to)
{
    /* The kernel refuses a move across mounts before any security check, and mv then copies. */
    if (move->verdict.error &&
        !descriptors_share_mount(op == OP_LINK ? from->object : from->parent, to->parent))
        return -EXDEV;
    bool is_at_arrival = !move->source.verdict.error && move->arrival.verdict.error;
    struct finding *end = is_at_arrival ? &move->arrival : &move->source;
    if (!end->verdict.error)
        end->verdict = move->verdict;
    end->verdict.error = move->verdict.error;
    return decide(caller, op, end, is_at_arrival ? from->path : to->path);
}

int check_rename(const struct caller *caller, const struct lookup *from, const struct lookup *to,
                 unsigned flags)
{
    struct move move = judge_move(caller, OP_RENAME, from, to);
    if (flags & RENAME_WHITEOUT) {
        forbid(&move.source);
        move.verdict.error = EACCES;
    }
    if (flags & RENAME_EXCHANGE && move.verdict.error != EACCES) {
        struct move back = judge_move(caller, OP_RENAME, to, from);
        if (back.verdict.error)
            return decide_move(caller, OP_RENAME, &back, to, from);
    }
    return decide_move(caller, OP_RENAME, &move, from, to);
}

int check_link(const struct caller *caller, const struct lookup *from, const struct lookup *to)
{
    if (!from->path)
        return -EXDEV;
    struct move move = judge_move(caller, OP_LINK, from, to);
    return decide_move(caller, OP_LINK, &move, from, to);
}
