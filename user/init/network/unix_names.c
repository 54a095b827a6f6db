#include "init/network/unix_names.h"

#include <string.h>

#include "base/text.h"
#include "init/network/socket_files.h"
#include "policy/file_verdict.h"
#include "policy/net_verdict.h"

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
/* ps, kill and reload reach a launcher or the daemon through such names. No rule allows them. */
#define CONTROL_PREFIX "bpfsbx/"

struct owner_search {
    const struct peer *name;
    int type;
    bool is_found;
};

/* The kernel refuses any other address before it looks anything up. */
static bool names_unix_socket(const struct peer *peer)
{
    return peer->any.sa_family == AF_UNIX && peer->length > PATH_OFFSET &&
           peer->length <= sizeof(peer->local);
}

static void match_owner(struct socket_record *record, void *context)
{
    struct owner_search *search = context;
    search->is_found |= record->abstract_length == search->name->length &&
                        record->abstract_type == search->type &&
                        !memcmp(&record->abstract_name, &search->name->local, search->name->length);
}

static bool is_own_abstract(const struct peer *name, int type)
{
    struct owner_search search = {name, type, false};
    HOLD_RECORDS;
    if (records_prune())
        records_visit(match_owner, &search);
    return search.is_found;
}

void unix_claim_abstract(const struct task_socket *socket)
{
    struct sockaddr_un name = {0};
    socklen_t length = sizeof(name);
    if (getsockname(socket->fd, (struct sockaddr *)&name, &length) < 0 || length <= PATH_OFFSET ||
        name.sun_path[0])
        return;
    HOLD_RECORDS;
    struct socket_record *record = records_add(socket->fd);
    if (!record)
        return;
    record->abstract_name = name;
    record->abstract_length = length;
    record->abstract_type = socket->type;
}

/* A task could learn as much from this list. */
static bool is_in_use(const char *shown)
{
    AUTO_FCLOSE FILE *sockets = fopen("/proc/self/net/unix", "re");
    AUTO_FREE char *ending = xasprintf(" %s\n", shown);
    for (char line[256]; sockets && fgets(line, sizeof(line), sockets);)
        if (text_ends_with(line, ending))
            return true;
    return !sockets || strchr(shown, '\n');
}

static int check_abstract(const struct caller *caller, int type, enum op op,
                          const struct peer *peer)
{
    const char *name = peer->local.sun_path + 1;
    size_t length = peer->length - PATH_OFFSET - 1;
    if (type != SOCK_DGRAM && text_starts_with(name, CONTROL_PREFIX))
        return caller_decide(
            caller, (struct decision){.op = op, .target = "bpfsbx's control socket"}, EACCES);
    if (is_own_abstract(peer, type))
        return 0;
    AUTO_BUFFER struct buffer target = {0};
    buffer_add_text(&target, "unix:@");
    /* As the kernel itself shows a NUL in such a name. */
    for (size_t i = 0; i < length; i++)
        buffer_add(&target, name[i] ? &name[i] : "@", 1);
    const char *shown = target.data + strlen("unix:");
    bool can_be_named = !memchr(name, '\0', length);
    struct net_verdict verdict = can_be_named ? net_check_abstract(caller_policy(caller), shown + 1)
                                              : (struct net_verdict){0};
    if (!verdict.allowed && !is_in_use(shown))
        return -ECONNREFUSED;
    AUTO_FREE char *remedy = NULL;
    if (!verdict.allowed && can_be_named)
        remedy =
            verdict.origin ? origin_remedy(verdict.origin) : text_of_flag("--net", target.data);
    struct decision decision = {.op = op,
                                .target = target.data,
                                .rule = verdict.origin ? verdict.origin->text : NULL,
                                .remedy = remedy};
    return caller_decide(caller, decision, verdict.allowed ? 0 : EACCES);
}

int unix_check(const struct caller *caller, const struct task_socket *socket, enum op op,
               struct peer *peer)
{
    if (!names_unix_socket(peer))
        return 0;
    return peer->local.sun_path[0] ? socket_file_check(caller, op, peer)
                                   : check_abstract(caller, socket->type, op, peer);
}

int unix_bind(const struct caller *caller, const struct task_socket *socket,
              const struct peer *name)
{
    if (names_unix_socket(name) && name->local.sun_path[0])
        return socket_file_bind(caller, socket, name);
    if (bind(socket->fd, &name->any, name->length) < 0)
        return -errno;
    unix_claim_abstract(socket);
    return 0;
}
