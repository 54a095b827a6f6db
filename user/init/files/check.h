/* Asking the evaluator about a real object, and logging its verdict. */
#pragma once

#include "init/files/lookup.h"

/*
 * Each gives 0 or -errno, and in audit mode refuses nothing. Here `op` is OP_READ, OP_WRITE,
 * OP_EXEC, OP_ATTR, OP_REMOVE, or OP_CONNECT or OP_SEND for an outside unix socket.
 */
int check_file(const struct caller *caller, enum op op, const struct lookup *file);
/* For a name that is about to be made, with this S_IFMT type. */
int check_create(const struct caller *caller, const struct lookup *place, mode_t type);
int check_open(const struct caller *caller, const struct lookup *file, bool reads, bool writes);
/* A file that open(2) has made is open for writing too. */
void check_note_opened(const struct caller *caller, const struct lookup *place);
/* For a rename that the broker has allowed past the rules. */
void check_note_replaced(const struct caller *caller, const struct lookup *from,
                         const struct lookup *to);
/* Logs nothing. */
bool check_is_readable(const struct caller *caller, const struct lookup *file);

enum attribute_change {
    ATTRIBUTE_ANY,
    ATTRIBUTE_TOUCH,     /* sets the times to now, as any write would */
    ATTRIBUTE_SAME_MODE, /* which package managers set on the files of their linked store */
    ATTRIBUTE_FORBIDDEN, /* no rule allows it */
};

int check_attribute(const struct caller *caller, const struct lookup *file,
                    enum attribute_change change);
/* `flags` are those of renameat2(2). */
int check_rename(const struct caller *caller, const struct lookup *from, const struct lookup *to,
                 unsigned flags);
int check_link(const struct caller *caller, const struct lookup *from, const struct lookup *to);
