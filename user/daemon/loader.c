#include "daemon/loader.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/loader_rights.h"
#include "daemon/protocol.h"
#include "engine/privileged/cgroup.h"
#include "engine/privileged/pins.h"
#include "host/fit.h"
#include "host/guard.h"

/* Each is a descriptor, or -1. */
struct loader_place {
    int exempt_cgroup;
    int root;
};

static _Noreturn void become_loader(int socket, const struct loader_place *place,
                                    const struct host_policy_request *request,
                                    struct host_scope *scope)
{
    if (place->exempt_cgroup >= 0)
        (void)file_write_at(place->exempt_cgroup, "cgroup.procs", "0");
    struct error error;
    int result = loader_drop_rights(socket, place->root, &error);
    if (result == 0)
        result = host_guard_load(request, scope, &error);
    struct buffer message = {0};
    size_t mark = message_begin(&message, LOADER_RESULT);
    loader_write_result(&message, result, &error, scope);
    message_end(&message, mark);
    (void)file_write_all(LOADER_SOCKET, message.data, message.length);
    _exit(0);
}

static void close_scope(struct host_scope *scope, int received, uint64_t deadline_ms)
{
    const char *how = "gave a malformed answer";
    if (!clock_until(deadline_ms))
        how = "took too long";
    else if (received == -ECONNRESET)
        how = "crashed or ran out of memory";
    else if (received == -EMSGSIZE)
        how = "found too many rules";
    AUTO_FREE char *cause = xasprintf("the process that reads its policy and workspace %s", how);
    host_scope_narrow(scope, SCOPE_CLOSED, cause);
    scope->loader_failed = true;
}

/* The context is a struct loader_place. */
static int load_in_child(void *context, const struct host_policy_request *request,
                         struct host_scope *scope, struct error *error)
{
    if (scope->loader_failed)
        return 0;
    /* Or scopes that hang would together have systemd end a daemon that has loaded none. */
    AUTO_FREE char *more_time = xasprintf("EXTEND_TIMEOUT_USEC=%d000000", 3 * LOADER_SECONDS);
    daemon_notify(more_time);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    uint64_t deadline_ms = clock_now_ms() + (uint64_t)(LOADER_SECONDS - 1) * 1000;
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, "cannot start a process to read the policy");
    if (pid == 0)
        become_loader(far, context, request, scope);
    close_fd(&far);

    /* The loader's own alarm(2) ends one that keeps writing, but not one that is stopped. */
    socket_set_timeout(near, LOADER_SECONDS);
    AUTO(message_free) struct message message = {0};
    int received = message_receive(near, &message);
    /* The main loop reaps it, since a wait here would hang on a file system that hangs. */
    (void)kill(pid, SIGKILL);
    int result = 0;
    if (received == 0 && loader_read_result(&message, scope, &result, error))
        return result;
    close_scope(scope, received, deadline_ms);
    /* The other scopes must still leave its policy file alone. */
    if (request->file && *request->file == '/')
        string_list_add(&scope->policy.sources, request->file);
    return 0;
}

/*
 * The last daemon's scopes would bind the first loaders: they lack this daemon's mark, and lose an
 * exemption for root with their uid. Every release exempts DAEMON_UNIT, so outside that unit they
 * run in a cgroup of its name.
 */
int loader_load_config(const struct daemon *daemon, const file_copies *copies,
                       struct host_config *out, struct error *error)
{
    struct error ignored;
    AUTO_FREE char *own = cgroup_of_process(getpid());
    bool may_be_bound = !daemon->config && !(own && text_ends_with(own, "/" DAEMON_UNIT));
    AUTO_CLOSE int tree = may_be_bound ? cgroup_tree_open(&ignored) : -1;
    bool is_made = tree >= 0 && mkdirat(tree, DAEMON_UNIT, 0755) == 0;
    AUTO_CLOSE int cgroup = tree < 0 ? -1 : openat(tree, DAEMON_UNIT, O_PATH | O_CLOEXEC);
    struct host_load_options options = {.additions = daemon->additions,
                                        .copies = copies,
                                        .is_brief = true,
                                        .load = load_in_child,
                                        .context = &(struct loader_place){cgroup, -1}};
    int result = fit_load_config(daemon->config_path, &options, out, error);
    if (is_made)
        (void)cgroup_destroy(tree, DAEMON_UNIT);
    return result;
}

int loader_load_for_container(const struct daemon *daemon, const struct host_config *config,
                              const struct host_scope *scope, int root, struct host_scope *out,
                              struct error *error)
{
    struct host_load_options options = {.additions = daemon->additions,
                                        .load = load_in_child,
                                        .context = &(struct loader_place){-1, root}};
    return host_scope_load_for_container(config, scope, &options, out, error);
}
