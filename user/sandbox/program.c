#include "sandbox/program.h"

#include <fcntl.h>
#include <linux/binfmts.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/path.h"
#include "base/program_path.h"
#include "base/text.h"
#include "log/describe.h"
#include "policy/explain.h"

static bool add_refusal(const struct policy *policy, const char *path, struct error *error)
{
    AUTO(explanation_free) struct explanation answer = {0};
    struct error ignored;
    if (access(path, F_OK) < 0 || explain_file(policy, FILE_OP_EXEC, path, &answer, &ignored) < 0 ||
        answer.allowed)
        return false;
    AUTO_BUFFER struct buffer remedy = {0};
    describe_remedy(&remedy, answer.remedy);
    error_format(error, "%s; the policy refuses %s (%s); %s", error->text, answer.target,
                 answer.reason, buffer_text(&remedy));
    return true;
}

void program_explain_refusal(const struct policy *policy, const char *path, struct error *error)
{
    if (add_refusal(policy, path, error))
        return;
    AUTO_FREE char *interpreter = program_find_interpreter(path);
    if (interpreter && !add_refusal(policy, interpreter, error) && access(interpreter, F_OK) < 0)
        error_format(error, "%s; its interpreter, %s, is missing", error->text, interpreter);
}

void program_report_privileges(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (!real || stat(real, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    /* Each entry of /snap/bin is a symlink to snap, which runs the privileged snap-confine. */
    if (!strcmp(path_name(real), "snap") && strcmp(path_name(path), "snap") != 0)
        report("%s is a snap, which needs privileges to start, and a sandbox sets no_new_privs; "
               "run the program in /snap/NAME/current itself, or install it another way",
               path);
    else if (status.st_mode & (S_ISUID | S_ISGID) ||
             getxattr(real, "security.capability", NULL, 0) > 0)
        report("%s ran without its set-id bit or capabilities, since a sandbox sets no_new_privs",
               path);
}
