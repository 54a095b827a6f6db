#include "engine/landlock/assess.h"

#include <string.h>

#include "base/path.h"
#include "engine/landlock/abi.h"
#include "engine/landlock/assess_network.h"
#include "engine/landlock/coverage.h"
#include "engine/landlock/private_temp.h"
#include "policy/pattern.h"

/* docs/engines.md has a row for each name. */
static const char *const broker_gaps[] = {
    "interrupted-calls: a signal whose handler lacks SA_RESTART can make a call that goes to the "
    "broker fail with EINTR",
    "socket-calls: init connects and sends for the task, so SO_PEERCRED and SCM_CREDENTIALS show "
    "its pid; a TCP port is opened or closed to other machines at listen(2), and refused senders "
    "are not logged; before Linux 6.9, these calls fail once the main thread has exited",
    "file-calls: init opens and changes files for the task, so the task cannot use Landlock itself "
    "or run a program that it may not read, and opening a terminal does not make it the "
    "controlling one; a task's temporary file is removed even if it was rewritten from outside, "
    "and stays if init is killed",
    "process-calls: PR_SET_DUMPABLE does nothing; before Linux 6.12, signals to a group carry "
    "init's pid, and the task can have its terminal signal the foreground job; a core dump handler "
    "runs if the caller's hard limit on dumps is 0; without namespaces, the command's descendants "
    "outlive a launcher and init that are killed together",
    "32-bit: programs that make 32-bit system calls do not run",
};

static const char *const enforcement_gaps[] = {
    "namespaces: where the caller may have them, process ids and IPC objects are the sandbox's "
    "own, so a pid in a lock file such as .git/gc.pid looks dead, other users' files look "
    "like nobody's, and chgrp to a supplementary group fails",
    "unbrokered-reads: where Landlock alone judges reads, which --explain turns off, refused "
    "reads are not logged, /tmp, /var/tmp and /dev/shm are the sandbox's own, / cannot "
    "be listed, and apart from the known secrets the user's rights decide in /etc, /proc and /sys",
    "racing-exec: execve(2), and in a container an inotify watch, is checked and then continued, "
    "so a task that swaps the path meanwhile, or names a program as an ELF interpreter, meets only "
    "Landlock, whose rule for a grant that was absent at the start is on the directory above",
    "replaced-grants: Landlock's rule stays with the inode, so a granted directory that is made "
    "anew can be closed",
};

static const char *why_reads_need_broker(const struct policy *policy, const string_list *temp,
                                         const struct file_rule *rule)
{
    const char *why = coverage_of_reads(policy, rule);
    if (!why && private_temp_breaks(policy, temp, rule))
        return "a private temporary directory would hide it";
    return why;
}

bool landlock_must_broker_reads(const struct engine_options *options)
{
    /* Uid 0 owns the files in /etc, /proc and /sys that others may not read. */
    if (options->explain || options->audit || options->log_allowed || options->user->uid == 0)
        return true;
    AUTO(string_list_free) string_list temp = private_temp_directories(options->policy);
    VECTOR_FOR_EACH (rule, &options->policy->files)
        if (why_reads_need_broker(options->policy, &temp, rule))
            return true;
    return false;
}

static void add_protections(const string_list *names, string_list *unenforceable)
{
    AUTO_BUFFER struct buffer text = {0};
    VECTOR_FOR_EACH (name, names)
        buffer_printf(&text, "%s%s", text.length ? ", " : "the protections of ", *name);
    if (text.length)
        *VECTOR_PUSH(unenforceable) = buffer_take(&text);
}

static bool is_made_at_start(const struct policy *policy, const struct file_rule *rule)
{
    const char *path = rule->pattern.path;
    AUTO_FREE char *run_directory = policy->temp ? path_parent(policy->temp) : NULL;
    return (run_directory && !strcmp(path, run_directory)) ||
           string_list_has(&policy->kept_directories, path);
}

/* The base has many rules for each protection, so those are listed by its name. */
static void assess_files_without_broker(const struct policy *policy, int abi,
                                        string_list *unenforceable)
{
    AUTO(string_list_free) string_list temp = private_temp_directories(policy);
    AUTO(string_list_free) string_list protections = {0};
    if (!policy->allow_linked_writes)
        string_list_add(&protections, PROTECTION_HARD_LINKS);
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (is_made_at_start(policy, rule))
            continue;
        const char *why = coverage_of_changes(policy, rule);
        if (!why && !(why = why_reads_need_broker(policy, &temp, rule)))
            continue;
        if (rule->protection && !string_list_has(&protections, rule->protection))
            string_list_add(&protections, rule->protection);
        if (rule->protection || (rule->origin.is_base && rule->effects == FILE_FIXED))
            continue;
        AUTO_FREE char *pattern = pattern_format(&rule->pattern);
        *VECTOR_PUSH(unenforceable) = xasprintf("%s (%s): %s", rule->origin.text, pattern, why);
    }
    add_protections(&protections, unenforceable);
    string_list_add(unenforceable, "the modes, times and extended attributes of files outside the "
                                   "write grants, which Landlock does not check");
    if (abi < ABI_TRUNCATE)
        string_list_add(
            unenforceable,
            "truncate(2) outside the write grants, which Landlock checks only from Linux 6.2");
    string_list_add(
        unenforceable,
        "the closing of secrets in /etc and /proc, unless the caller may have namespaces");
}

struct assessment landlock_assess(const struct policy *policy,
                                  const struct landlock_support *support, bool audit)
{
    struct assessment assessment = {0};
    for (size_t i = 0; support->has_broker && i < ARRAY_SIZE(broker_gaps); i++)
        string_list_add(&assessment.gaps, broker_gaps[i]);
    for (size_t i = 0; !audit && i < ARRAY_SIZE(enforcement_gaps); i++)
        string_list_add(&assessment.gaps, enforcement_gaps[i]);
    if (!support->has_broker)
        *VECTOR_PUSH(&assessment.unenforceable) =
            xasprintf("the broker cannot run, because %s", support->why_no_broker.text);
    if (!support->has_broker)
        string_list_add(&assessment.unenforceable,
                        "the ban on signalling outside processes before Linux 6.12, and on "
                        "changing their scheduling without namespaces");
    if (policy && !support->has_broker)
        assess_files_without_broker(policy, support->abi, &assessment.unenforceable);
    if (policy && !audit)
        landlock_assess_network(
            policy,
            &(struct landlock_mode){.has_broker = support->has_broker,
                                    .can_copy_fds = support->can_copy_fds,
                                    .sees_arrivals = landlock_sees_arrivals(policy, audit)},
            &assessment.unenforceable);
    return assessment;
}
