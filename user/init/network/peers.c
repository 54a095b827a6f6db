#include "init/peers.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "engine/landlock/bind_mount.h"
#include "init/owned.h"
#include "policy/file_verdict.h"
#include "policy/net_verdict.h"

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

int peer_read(const struct caller *caller, uint64_t address, uint64_t length, struct peer *out)
{
    *out = (struct peer){.room = {0}, .length = (socklen_t)length, .file = -1};
    return out->length > sizeof(out->room) ? -EINVAL
                                           : caller_read(caller, address, &out->room, out->length);
}

void peer_release(struct peer *peer)
{
    close_fd(&peer->file);
}

bool peer_is_own_socket(const struct task_socket *socket)
{
    int protocol;
    socklen_t size = sizeof(protocol);
    if (socket->family != AF_NETLINK)
        return socket->family == AF_UNIX || owned_has_network_socket(socket->fd);
    return getsockopt(socket->fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
           protocol == NETLINK_ROUTE;
}

int peer_refuse_outside_socket(const struct caller *caller, enum op op)
{
    caller_log(caller, (struct decision){
                           .verdict = VERDICT_DENY, .op = op, .target = "socket from outside"});
    return -EACCES;
}

/* The kernel refuses any other address before it looks anything up. */
static bool names_unix_socket(const struct peer *peer)
{
    return peer->any.sa_family == AF_UNIX && peer->length > PATH_OFFSET &&
           peer->length <= sizeof(peer->local);
}

static int conclude(const struct caller *caller, struct decision decision, bool is_allowed)
{
    decision.verdict = is_allowed ? VERDICT_ALLOW : VERDICT_DENY;
    if (!is_allowed || caller->sandbox->options.log_allowed)
        caller_log(caller, decision);
    return is_allowed ? 0 : -EACCES;
}

/* Reading this list would tell the task as much. */
static bool is_name_in_use(const char *name)
{
    AUTO_FCLOSE FILE *sockets = fopen("/proc/self/net/unix", "re");
    AUTO_FREE char *ending = xasprintf(" %s\n", name);
    char line[256];
    while (sockets && fgets(line, sizeof(line), sockets))
        if (text_ends_with(line, ending))
            return true;
    return !sockets;
}

static int abstract_verdict(const struct caller *caller, int type, enum op op,
                            const struct peer *peer)
{
    if (owned_has_abstract(&peer->local, peer->length, type))
        return 0;
    AUTO_BUFFER struct buffer target = {0};
    buffer_add_text(&target, "unix:");
    const char *name = peer->local.sun_path;
    size_t length = peer->length - PATH_OFFSET;
    for (size_t i = 0; i < length; i++)
        buffer_add(&target, name[i] ? &name[i] : "@", 1);
    const char *shown = target.data + strlen("unix:");
    bool can_be_named = !memchr(name + 1, '\0', length - 1);
    struct net_verdict verdict =
        can_be_named ? net_check_abstract(caller->sandbox->options.policy, shown + 1)
                     : (struct net_verdict){0};
    if (!verdict.allowed && !strchr(shown, '\n') && !is_name_in_use(shown))
        return -ECONNREFUSED;
    AUTO_FREE char *remedy =
        can_be_named && !verdict.origin ? text_of_flag("--net", target.data) : NULL;
    return conclude(caller,
                    (struct decision){.op = op,
                                      .target = target.data,
                                      .rule = verdict.origin ? verdict.origin->text : NULL,
                                      .remedy = remedy},
                    verdict.allowed);
}

/* Programs reach a socket with a long path through /proc/self/fd, and "self" would be us. */
static char *path_of(const struct caller *caller, const struct peer *peer)
{
    AUTO_FREE char *path = xstrndup(peer->local.sun_path, peer->length - PATH_OFFSET);
    const char *below = path_below("/proc/self", path);
    return below ? xasprintf("/proc/%d/%s", caller->process, below) : TAKE_PTR(path);
}

static int aim_at(struct peer *peer, const char *path)
{
    size_t length = strlen(path);
    if (length > sizeof(peer->local.sun_path))
        return -ENAMETOOLONG;
    memcpy(peer->local.sun_path, path, length);
    peer->length = (socklen_t)(PATH_OFFSET + length);
    return 0;
}

/* What the sandbox's own temporary directories lack is looked for in the host's. */
static int open_socket_file(const struct caller *caller, const char *path)
{
    AUTO_CLOSE int directory = caller_open_directory(caller);
    if (directory < 0)
        return directory;
    int file = openat(directory, path, O_PATH | O_CLOEXEC);
    if (file >= 0 || errno != ENOENT)
        return file < 0 ? -errno : file;
    VECTOR_FOR_EACH (temp, &caller->sandbox->host_temps) {
        const char *below = path_below(temp->path, path);
        if (below && (file = tree_open(temp->fd, below, O_PATH, 0)) >= 0)
            return file;
    }
    return -ENOENT;
}

static int check_file(const struct caller *caller, enum op op, struct peer *peer)
{
    AUTO_FREE char *given = path_of(caller, peer);
    struct stat status;
    if ((peer->file = open_socket_file(caller, given)) < 0)
        return peer->file;
    if (fstat(peer->file, &status) < 0 || !S_ISSOCK(status.st_mode))
        return S_ISREG(status.st_mode) && !(status.st_mode & 0777) ? -EACCES : -ECONNREFUSED;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", peer->file);
    if (owned_has_socket_file(peer->file))
        return aim_at(peer, link);

    char path[PATH_MAX] = "";
    if (readlink(link, path, sizeof(path) - 1) <= 0 || path[0] != '/')
        return -EACCES;
    const struct policy *policy = caller->sandbox->options.policy;
    struct file_facts object = {.path = path};
    struct file_verdict verdict = file_check(policy, FILE_OP_CONNECT, &object);
    AUTO_FREE char *target = xasprintf("unix:%s", path);
    AUTO_FREE char *remedy =
        verdict.error ? file_remedy(policy, FILE_OP_CONNECT, &object, &verdict) : NULL;
    int result = conclude(caller,
                          (struct decision){.op = op,
                                            .target = target,
                                            .rule = verdict.rule ? verdict.rule->origin.text : NULL,
                                            .remedy = remedy},
                          !verdict.error);
    return result < 0 ? result : aim_at(peer, link);
}

int peer_check(const struct caller *caller, const struct task_socket *socket, enum op op,
               struct peer *peer)
{
    if (socket->family != AF_UNIX) {
        caller_lend_name(caller);
        return peer_is_own_socket(socket) ? 0 : peer_refuse_outside_socket(caller, op);
    }
    if (!names_unix_socket(peer))
        return 0;
    return peer->local.sun_path[0] ? check_file(caller, op, peer)
                                   : abstract_verdict(caller, socket->type, op, peer);
}

/* The task may have moved an outsider's socket onto the name since the bind, but not a new one. */
static void claim_file(const char *path, const struct timespec *before)
{
    AUTO_CLOSE int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statx status;
    if (file < 0 || bind_mount_describe(file, &status) < 0 || !S_ISSOCK(status.stx_mode))
        return;
    if (!(status.stx_mask & STATX_BTIME) || status.stx_btime.tv_sec > before->tv_sec ||
        (status.stx_btime.tv_sec == before->tv_sec && status.stx_btime.tv_nsec >= before->tv_nsec))
        owned_add_socket_file(take_fd(&file));
}

/* Outside the write grants every mount is read-only, for us as for the task. */
int peer_bind(const struct caller *caller, const struct task_socket *socket, struct peer *name)
{
    if (!names_unix_socket(name) || !name->local.sun_path[0]) {
        if (bind(socket->fd, &name->any, name->length) < 0)
            return -errno;
        owned_add_abstract(socket->fd);
        return 0;
    }
    AUTO_FREE char *path = path_of(caller, name);
    AUTO_CLOSE int directory = caller_open_directory(caller);
    int result = directory < 0 ? directory : aim_at(name, path);
    if (result < 0)
        return result;
    struct timespec before;
    clock_gettime(CLOCK_REALTIME_COARSE, &before);
    (void)umask(caller_umask(caller));
    if (fchdir(directory) < 0 || bind(socket->fd, &name->any, name->length) < 0)
        return errno == EROFS ? -EACCES : -errno;
    claim_file(path, &before);
    return 0;
}
