/* The file evaluator, which both engines must agree with. It makes no system call. */
#pragma once

#include "base/buffer.h"
#include "policy/model.h"

/* rename(2) needs these at both ends, so a pattern that grants no more cannot stop a move. */
#define FILE_HELD_BY_ANY_MOVE (FILE_READ | FILE_WRITE)

enum file_op {
    FILE_OP_READ,
    FILE_OP_WRITE, /* open for writing, or truncate */
    FILE_OP_EXEC,
    FILE_OP_CREATE,
    FILE_OP_REMOVE,
    FILE_OP_ATTR,
    FILE_OP_CONNECT, /* to an outside unix socket */
};

enum file_type {
    FILE_TYPE_REGULAR, /* pipes and sockets too */
    FILE_TYPE_DIRECTORY,
    FILE_TYPE_SYMLINK,
    FILE_TYPE_DEVICE,
};

/* What is known of an object, or of one about to be made. */
struct file_facts {
    const char *path; /* resolved */
    enum file_type type;
    bool is_own;          /* its top entry in a FILE_SHARED directory is, or will be, the task's */
    bool is_public;       /* others may read it, and search each directory down to it */
    bool has_other_links; /* a regular file with hard links that the task did not make */
};

struct file_verdict {
    int error;                    /* 0 if allowed, else EACCES or EXDEV */
    const struct file_rule *rule; /* the deciding rule; NULL if there is none */
};

struct file_verdict file_check(const struct policy *policy, enum file_op op,
                               const struct file_facts *object);
/* The destination has the source's type, and is_own says whether it may be made or replaced. */
struct file_verdict file_check_rename(const struct policy *policy, const struct file_facts *from,
                                      const struct file_facts *to);
struct file_verdict file_check_link(const struct policy *policy, const struct file_facts *from,
                                    const struct file_facts *to);
/* Whether it is a restriction of the user's on one path. It holds under the object's other names.
 */
bool file_rule_names_object(const struct file_rule *rule);

/*
 * What would change a refusal: a flag ready to paste, such as "--read /opt/sdk" or
 * "--unprotect .vscode", or words such as "remove the rule at FILE:LINE". NULL if nothing does.
 */
char *file_remedy(const struct policy *policy, enum file_op op, const struct file_facts *object,
                  const struct file_verdict *verdict);
/* The same for a directory's move that was refused with EXDEV. Copying is always a remedy. */
char *file_move_remedy(const struct file_verdict *verdict);
/* Why a change was refused, where the verdict's rule does not say it; else NULL. */
const char *file_reason(const struct policy *policy, enum file_op op,
                        const struct file_facts *object, const struct file_verdict *verdict);
/* Words that say how to drop a restriction from this origin. NULL for the base's. */
char *origin_remedy(const struct origin *origin);

/* As file_remedy and origin_remedy, but with no allocation for each denial. */
void file_add_remedy(struct buffer *out, const struct policy *policy, enum file_op op,
                     const struct file_facts *object, const struct file_verdict *verdict);
void origin_add_remedy(struct buffer *out, const struct origin *origin);
