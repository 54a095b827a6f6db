#include "cli/peers.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/name.h"
#include "base/text.h"
#include "base/tree.h"
#include "engine/helper/helper.h"
#include "engine/privileged/pins.h"
#include "sandbox/init_tree.h"

static int compare_peers(const void *left, const void *right)
{
    return strcmp(((const struct peer *)left)->address, ((const struct peer *)right)->address);
}

bool peer_is_daemon(const struct peer *peer)
{
    return !strcmp(peer->name, CONTROL_DAEMON);
}

/* The address is bpfsbx/PID.TIME/NAME. */
static void add_peer(struct peers *peers, const char *address)
{
    const char *name = strrchr(address, '/') + 1;
    if (!name_is_valid(name) && strcmp(name, CONTROL_DAEMON) != 0)
        return;
    char *copy = xstrdup(address);
    *VECTOR_PUSH(&peers->listed) =
        (struct peer){.address = copy,
                      .name = copy + (name - address),
                      .claimed_pid = (pid_t)strtol(address + strlen(CONTROL_PREFIX), NULL, 10)};
}

static int list_sockets(struct peers *peers, struct error *error)
{
    AUTO_BUFFER struct buffer table = {0};
    int result = file_read_at(AT_FDCWD, "/proc/net/unix", SIZE_MAX, &table);
    if (result < 0)
        return error_set(error, -result, "cannot list the control sockets in /proc/net/unix: %s",
                         strerror(-result));
    for (char *rest = table.data; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *address = strstr(line, " @" CONTROL_PREFIX);
        /* These flags mark a listener. Its connections are listed under the same name. */
        if (address && strstr(line, " 00010000 0001 "))
            add_peer(peers, address + 2);
    }
    if (peers->listed.count)
        qsort(peers->listed.items, peers->listed.count, sizeof(struct peer), compare_peers);
    return 0;
}

static void add_parent_of(struct peers *peers, pid_t pid)
{
    struct process_status child;
    if (pid <= 0 || !process_status_read(pid, &child) || !child.parent)
        return;
    if (child.is_init && !init_tree_holds(child.parent))
        *VECTOR_PUSH(&peers->parents) = (struct sandbox_parent){.pid = child.parent, .init = pid};
    AUTO_FREE char *cgroup = cgroup_of_process(pid);
    if (!cgroup || !text_starts_with(cgroup, "/" CGROUP_PREFIX))
        return;
    AUTO_FREE char *parents = cgroup_of_process(child.parent);
    if (!parents || strcmp(parents, cgroup) != 0)
        *VECTOR_PUSH(&peers->parents) =
            (struct sandbox_parent){.pid = child.parent, .cgroup = TAKE_PTR(cgroup)};
}

static pid_t find_daemon(void)
{
    AUTO_CLOSE int fd = open(DAEMON_LOCK, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == F_WRLCK ? lock.l_pid : -1;
}

int peers_find(struct peers *out, struct error *error)
{
    *out = (struct peers){.daemon = find_daemon()};
    int result = list_sockets(out, error);
    if (result < 0 || !out->listed.count)
        return result;
    AUTO(string_list_free) string_list names = {0};
    if ((result = tree_list(AT_FDCWD, "/proc", &names)) < 0)
        return error_set(error, -result, "cannot list /proc: %s", strerror(-result));
    VECTOR_FOR_EACH (name, &names)
        add_parent_of(out, (pid_t)strtol(*name, NULL, 10));
    return 0;
}

void peers_free(struct peers *peers)
{
    VECTOR_FOR_EACH (peer, &peers->listed)
        free(peer->address);
    free(peers->listed.items);
    VECTOR_FOR_EACH (parent, &peers->parents)
        free(parent->cgroup);
    free(peers->parents.items);
}

static bool may_stand_for(const struct peers *peers, const struct peer *peer, pid_t pid)
{
    if (peer_is_daemon(peer))
        return pid == peers->daemon;
    VECTOR_FOR_EACH (parent, &peers->parents)
        if (parent->pid == pid)
            return true;
    return false;
}

int peers_connect(const struct peers *peers, const struct peer *peer)
{
    /* A socket's name may hold a newline, and so forge another's line in /proc/net/unix. */
    if (peer > peers->listed.items && !compare_peers(peer, peer - 1))
        return -ESRCH;
    AUTO_CLOSE int client =
        control_connect(peer->address, may_stand_for(peers, peer, peer->claimed_pid));
    if (client < 0)
        return client;
    struct ucred server = socket_peer(client);
    /* Root's launcher serves the user who started it through sudo, and hangs up on others. */
    if (geteuid() != 0 && (peer_is_daemon(peer) || (server.uid != geteuid() && server.uid != 0)))
        return -EPERM;
    if (!may_stand_for(peers, peer, server.pid) || (peer_is_daemon(peer) && server.uid != 0))
        return -ESRCH;
    /* A socket can outlive the process that made it, whose pid then passes to another. */
    struct process_status now;
    if (geteuid() == 0 && server.uid != 0 &&
        (!process_status_read(server.pid, &now) || now.uid != server.uid))
        return -ESRCH;
    return take_fd(&client);
}

static int kill_cgroup(const char *path)
{
    struct error ignored;
    AUTO_CLOSE int tree = cgroup_tree_open(&ignored);
    if (tree < 0)
        return tree;
    AUTO_CLOSE int cgroup = openat(tree, path + 1, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup < 0)
        return errno == ENOENT ? 0 : -errno;
    return cgroup_kill(cgroup);
}

int peers_kill_sandbox(const struct peers *peers, struct ucred launcher)
{
    int result = 0;
    VECTOR_FOR_EACH (parent, &peers->parents)
        if (result == 0 && parent->pid == launcher.pid)
            result = parent->cgroup ? kill_cgroup(parent->cgroup)
                                    : init_tree_kill(parent->init, launcher.uid);
    return result;
}
