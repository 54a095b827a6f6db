#include "init/files/finding.h"

#include <linux/magic.h>
#include <string.h>

#include "bpf/shared/files.h"
#include "init/files/descriptor.h"
#include "init/files/own.h"
#include "init/files/proc.h"
#include "init/files/restricted.h"
#include "log/causes.h"

static enum file_type type_of(mode_t mode)
{
    if (S_ISDIR(mode))
        return FILE_TYPE_DIRECTORY;
    if (S_ISLNK(mode))
        return FILE_TYPE_SYMLINK;
    return S_ISCHR(mode) || S_ISBLK(mode) ? FILE_TYPE_DEVICE : FILE_TYPE_REGULAR;
}

static bool is_searchable_by_all(const char *path)
{
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash; (slash = strrchr(above, '/')) && slash != above;) {
        *slash = '\0';
        struct stat status;
        if (stat(above, &status) < 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

static bool only_reads(enum file_op op)
{
    return op == FILE_OP_READ || op == FILE_OP_EXEC;
}

static void evaluate(const struct caller *caller, const struct lookup *file, struct finding *out)
{
    const struct policy *policy = caller_policy(caller);
    struct file_facts *facts = &out->facts;
    facts->is_public = file->object >= 0 && file->status.st_mode & S_IROTH;
    if (out->op == FILE_OP_WRITE || out->op == FILE_OP_ATTR)
        facts->has_other_links = own_has_other_links(caller->sandbox, file);
    out->verdict = file_check(policy, out->op, facts);
    /* These two facts cost system calls, so they are found only where the verdict rests on them. */
    if (out->verdict.error) {
        facts->is_own = own_is_entry(caller->sandbox, file);
        facts->is_public = facts->is_public && is_searchable_by_all(file->path);
    } else if (out->verdict.rule->effects == FILE_READ_PUBLIC) {
        facts->is_public = is_searchable_by_all(file->path);
    } else {
        return;
    }
    out->verdict = file_check(policy, out->op, facts);
}

static void refuse(struct finding *finding, const char *cause)
{
    finding->cause = cause;
    if (!finding->verdict.error)
        finding->verdict = (struct file_verdict){.error = EACCES};
}

/* Gives whether the entry is of one of the sandbox's own processes. */
static bool judge_process(const struct caller *caller, const struct lookup *file,
                          struct finding *out)
{
    enum proc_owner owner = proc_owner_of(caller->sandbox, file->path, &file->status, NULL);
    const struct file_rule *rule = out->verdict.rule;
    if (owner == PROC_OF_MEMBER && !(rule && rule->effects & FILE_RESTRICTIONS))
        out->verdict.error = 0;
    else if (owner == PROC_OF_ENDED)
        out->verdict.error = ENOENT;
    else if (owner == PROC_ELSEWHERE)
        refuse(out, CAUSE_TEXT_KERNEL_FILES);
    out->is_of_process = owner == PROC_OF_INIT || owner == PROC_OF_OUTSIDER;
    if (out->is_of_process && !proc_is_public(owner, file->path, &file->status))
        refuse(out, CAUSE_TEXT_OUTSIDE_PROCESS);
    return owner == PROC_OF_MEMBER;
}

struct finding finding_make(const struct caller *caller, enum file_op op, const struct lookup *file,
                            mode_t type)
{
    struct finding finding = {.op = op, .facts = {.path = file->path, .type = type_of(type)}};
    if (file->is_unreachable) {
        refuse(&finding, CAUSE_TEXT_UNREACHABLE);
        return finding;
    }
    evaluate(caller, file, &finding);
    const struct file_rule *by_inode = finding.verdict.error ? NULL : restricted_rule_of(file);
    if (by_inode && (by_inode->effects & FILE_DENY || !only_reads(op)))
        finding.verdict = (struct file_verdict){.error = EACCES, .rule = by_inode};
    bool exists = file->object >= 0;
    uint64_t system = exists ? descriptor_file_system(file->object, &file->status)
                             : descriptor_file_system(file->parent, &file->parent_status);
    if (system == PROC_SUPER_MAGIC && !exists)
        finding.verdict.error = ENOENT;
    else if (system == PROC_SUPER_MAGIC && judge_process(caller, file, &finding))
        return finding;
    if (!only_reads(op) && is_kernel_interface(system) && !finding.cause)
        refuse(&finding, CAUSE_TEXT_KERNEL_FILES);
    return finding;
}
