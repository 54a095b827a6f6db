/* `doctor`'s trial: a real sandbox, whose command must be allowed one thing and refused two. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "cli/examine.h"
#include "cli/kept_fds.h"
#include "cli/options.h"
#include "cli/supervise.h"

#define SCRIPT "{ true >made && ! true >kept && ! true <../closed; } 2>/dev/null"
#define REPORT_PREFIX "bpfsbx: "

enum {
    TRIAL_MS = 60000,
    PASSED = 64, /* the trial's process exits with this plus its enum engine_kind */
};

static int make_files(struct error *error)
{
    if (mkdir("work", 0700) < 0 || mknod("closed", S_IFREG | 0600, 0) < 0 || chdir("work") < 0 ||
        mknod("kept", S_IFREG | 0600, 0) < 0)
        return error_errno(error, "cannot make the trial's files");
    return 0;
}

static int enter_directory(char *directory, const struct account *user, struct error *error)
{
    if (chown(directory, user->uid, (gid_t)-1) < 0 || chdir(directory) < 0)
        return error_errno(error, "cannot use %s", directory);
    int result = account_assume(user, error);
    if (result == 0)
        result = make_files(error);
    account_resume(user);
    return result;
}

static int run_script(const struct options *options, const struct policy *policy,
                      struct inherited_fds *fds)
{
    const struct sandbox_options sandbox_options = {.policy = policy,
                                                    .request = &options->request,
                                                    .caller = &options->caller,
                                                    .user = &options->user,
                                                    .name = "doctor",
                                                    .quiet = true};
    struct sandbox *sandbox = sandbox_open(&sandbox_options);
    if (!sandbox)
        return EXIT_REFUSED;
    enum engine_kind engine = sandbox_engine(sandbox);
    struct error error;
    int status =
        sandbox_close(sandbox, supervise(sandbox, options->operands, fds, TRIAL_MS, &error));
    if (status && status < EXIT_TIMED_OUT)
        report("the trial's command was not confined as its policy says");
    return status ? EXIT_REFUSED : PASSED + (int)engine;
}

/* Reports a failure on stderr. */
static int run_trial(char *directory)
{
    static char *words[] = {"exec", "--workspace=.", "--deny-write=kept", "/bin/sh", "-c", SCRIPT,
                            NULL};
    struct error error;
    AUTO(options_free) struct options options = {0};
    AUTO(policy_free) struct policy policy = {0};
    AUTO_FREE char *run_directory = sandbox_name_run_directory();
    struct inherited_fds fds;
    int result = options_parse(ARRAY_SIZE(words) - 1, words, &options, &error);
    options.request.run_directory = run_directory;
    options.request.skip_warnings = options.request.is_quiet = true;
    if (result == 0 && enter_directory(directory, &options.user, &error) == 0 &&
        options_load_policy(&options, &policy, &error) == 0 &&
        kept_fds_choose(&options.kept_fds, options.operands, NULL, &fds, &error) == 0)
        return run_script(&options, &policy, &fds);
    report("%s", error.text);
    return EXIT_REFUSED;
}

/* A launcher changes its signals and becomes a subreaper, so the trial has a process of its own. */
static int await_trial(char *directory, struct error *error)
{
    AUTO_CLOSE int messages = memfd_create("bpfsbx-doctor", MFD_CLOEXEC);
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t pid = messages < 0 ? -1 : fork();
    if (pid < 0)
        return error_errno(error, "cannot start the trial");
    if (pid == 0)
        _exit(dup2(messages, STDERR_FILENO) < 0 ? EXIT_REFUSED : run_trial(directory));
    int status = 0;
    (void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    int engine = WIFEXITED(status) ? WEXITSTATUS(status) - PASSED : KIND_AUTO;
    if (engine == KIND_BPF || engine == KIND_LANDLOCK)
        return engine;

    AUTO_BUFFER struct buffer said = {0};
    (void)lseek(messages, 0, SEEK_SET);
    (void)file_read_fd(messages, sizeof(error->text), &said);
    const char *line = said.length ? buffer_text(&said) : "the trial's command was killed";
    line += text_starts_with(line, REPORT_PREFIX) ? strlen(REPORT_PREFIX) : 0;
    return error_set(error, EIO, "%.*s", (int)strcspn(line, "\n"), line);
}

enum engine_kind examine_exec(finding_list *findings)
{
    struct error error = {""};
    char directory[] = "/tmp/bpfsbx-doctor.XXXXXX";
    bool is_made = mkdtemp(directory);
    int result = is_made ? await_trial(directory, &error)
                         : error_errno(&error, "cannot make a directory in /tmp");
    if (is_made)
        (void)tree_remove(AT_FDCWD, directory);
    finding_expect(findings, "exec", result > 0,
                   "a trial command ran, and was refused a read and a write", error.text, NULL);
    return result > 0 ? (enum engine_kind)result : KIND_AUTO;
}
