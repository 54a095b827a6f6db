#include "sandbox/socket_owner.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/lineage.h"
#include "sandbox/job.h"

enum {
    MAX_STATUS_BYTES = 1 << 20,
    /* One search can miss a socket that a shell moves to another descriptor after connect(2). */
    MAX_SEARCHES = 2,
};

/* A UDP socket need not be connected. */
static uint64_t search_table(const char *path, const struct gateway_client *client)
{
    AUTO_FCLOSE FILE *table = fopen(path, "re");
    for (char line[256]; table && fgets(line, sizeof(line), table);) {
        char own[5], peer[5], inode[21];
        if (sscanf(line, "%*s %*[0-9A-F]:%4s %*[0-9A-F]:%4s %*s %*s %*s %*s %*s %*s %20s", own,
                   peer, inode) != 3 ||
            strtol(own, NULL, 16) != client->source.port || !strcmp(inode, "0"))
            continue;
        long peer_port = strtol(peer, NULL, 16);
        if (peer_port == client->gateway.port || (!peer_port && client->protocol == IPPROTO_UDP))
            return strtoull(inode, NULL, 10);
    }
    return 0;
}

static uint64_t find_inode(const struct gateway_client *client)
{
    if (client->inode)
        return client->inode;
    bool is_tcp = client->protocol == IPPROTO_TCP;
    int protocol = is_tcp ? IPPROTO_TCP : IPPROTO_UDP;
    AUTO_CLOSE int netlink = socket_lookup_open();
    struct found_socket found;
    if (socket_lookup_from(netlink, protocol, &client->source, &client->gateway, &found) == 0)
        return found.inode;
    if (socket_lookup_works(netlink, protocol))
        return 0;
    uint64_t inode = search_table(is_tcp ? "/proc/self/net/tcp" : "/proc/self/net/udp", client);
    return inode ? inode
                 : search_table(is_tcp ? "/proc/self/net/tcp6" : "/proc/self/net/udp6", client);
}

static bool has_open(pid_t process, const char *object)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", process);
    AUTO_CLOSEDIR DIR *fds = opendir(path);
    for (const struct dirent *entry; fds && (entry = readdir(fds));) {
        char link[32] = "";
        if (readlinkat(dirfd(fds), entry->d_name, link, sizeof(link) - 1) > 0 &&
            !strcmp(link, object))
            return true;
    }
    return false;
}

/* The newest first, since that is the likeliest, and a child shares the sockets of its shell. */
static pid_t find_holder(const struct sandbox *sandbox, uint64_t inode)
{
    AUTO_FREE char *object = xasprintf("socket:[%" PRIu64 "]", inode);
    AUTO(pid_list_free) pid_list all = lineage_list_processes();
    for (size_t i = all.count; i--;) {
        pid_t process = all.items[i];
        if (process != sandbox->engine.first_process && lineage_find_child(process) &&
            has_open(process, object))
            return process;
    }
    return 0;
}

/* The log has the pid that the task itself sees, which is the last of NSpid. */
static void read_identity(pid_t process, struct socket_owner *out)
{
    AUTO_FREE char *status_path = xasprintf("/proc/%d/status", process);
    AUTO_FREE char *comm_path = xasprintf("/proc/%d/comm", process);
    AUTO_BUFFER struct buffer status = {0};
    AUTO_BUFFER struct buffer comm = {0};
    if (file_read_at(AT_FDCWD, status_path, MAX_STATUS_BYTES, &status) < 0 ||
        file_read_at(AT_FDCWD, comm_path, MAX_STATUS_BYTES, &comm) < 0 || !comm.length)
        return;
    out->pid = (uint32_t)process;
    char *rest = strstr(buffer_text(&status), "\nNSpid:");
    for (rest = rest ? rest + strlen("\nNSpid:") : NULL; rest && *rest == '\t';)
        out->pid = (uint32_t)strtoul(rest, &rest, 10);
    (void)snprintf(out->comm, sizeof(out->comm), "%.*s", (int)comm.length - 1, comm.data);
}

struct socket_owner socket_owner_find(struct sandbox *sandbox, const struct gateway_client *client)
{
    struct socket_owner owner = {0};
    uint64_t inode = find_inode(client);
    pid_t process = 0;
    for (int search = 0; inode && !process && search < MAX_SEARCHES; search++)
        process = find_holder(sandbox, inode);
    if (!process)
        return owner;
    read_identity(process, &owner);
    owner.reaper = jobs_find_reaper(&sandbox->jobs, process);
    VECTOR_FOR_EACH (job, &sandbox->jobs.all)
        if (owner.reaper && (uint32_t)(*job)->reaper_own_pid == owner.reaper)
            owner.command_id = (*job)->id;
    return owner;
}

void socket_owner_describe(const struct socket_owner *owner, struct decision *out)
{
    out->pid = owner->pid;
    out->comm = owner->pid ? owner->comm : NULL;
    out->reaper = owner->reaper;
    out->command_id = owner->command_id;
}

/* Once the hold is over the search would only make the launcher fall further behind. */
static bool is_recent(const struct decision *decision)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age_ms = difftime(now.tv_sec, decision->time.tv_sec) * 1000 +
                    (double)(now.tv_nsec - decision->time.tv_nsec) / 1000000;
    return age_ms < GATEWAY_HOLD_MS;
}

void socket_owner_find_task(void *context, const struct gateway_client *client,
                            struct decision *out)
{
    struct sandbox *sandbox = context;
    if (!is_recent(out))
        return;
    sandbox->last_owner = socket_owner_find(sandbox, client);
    socket_owner_describe(&sandbox->last_owner, out);
}
