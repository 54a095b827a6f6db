/*
 * The broker cannot make execve(2) for a task. It checks the program, so that a refusal is
 * explained, and lets the call go on. A task that changes the path meanwhile still meets Landlock.
 */
#include <fcntl.h>
#include <string.h>

#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/handlers.h"

enum {
    FIRST_LINE_BYTES = 256,
    MAX_INTERPRETERS = 4,
};

/* Its interpreter would go unchecked, and the kernel would close its memory to the broker. */
static int refuse_unreadable(const struct caller *caller, const struct lookup *program, int error)
{
    if (error != -EACCES || access(descriptor_link(program->object).text, X_OK) < 0)
        return error;
    return caller_decide(caller,
                         (struct decision){.op = OP_EXEC,
                                           .target = program->path ?: "(no path)",
                                           .reason = "a program must be readable to be checked"},
                         EACCES);
}

static int check_program(const struct caller *caller, const struct lookup *program, int depth)
{
    if (!S_ISREG(program->status.st_mode))
        return S_ISLNK(program->status.st_mode) ? -ELOOP : -EACCES;
    int result = check_file(caller, OP_EXEC, program);
    if (result < 0 || depth == MAX_INTERPRETERS)
        return result;
    char line[FIRST_LINE_BYTES + 1] = "";
    AUTO_CLOSE int fd = descriptor_reopen(caller->sandbox, program->object, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return refuse_unreadable(caller, program, fd);
    if (read(fd, line, FIRST_LINE_BYTES) < 2 || strncmp(line, "#!", 2) != 0)
        return 0;
    char *name = line + 2 + strspn(line + 2, " \t");
    name[strcspn(name, " \t\n")] = '\0';
    AUTO_LOOKUP struct lookup interpreter = LOOKUP_INIT;
    /* The kernel gives the right error for one that cannot be found. */
    if (lookup_path(caller, AT_FDCWD, name, LOOKUP_FOLLOW, &interpreter) < 0)
        return 0;
    return check_program(caller, &interpreter, depth + 1);
}

long handle_execveat(struct caller *caller)
{
    AUTO_LOOKUP struct lookup program = LOOKUP_INIT;
    int result = lookup_argument(caller, caller_int(caller, 0), caller_argument(caller, 1),
                                 lookup_flags_of(caller_int(caller, 4)), &program);
    if (result == 0)
        result = check_program(caller, &program, 0);
    return result < 0 ? result : CALLER_CONTINUE;
}
