#include "init/network/network.h"

#include "base/descriptors.h"
#include "init/network/kept.h"
#include "init/network/udp_filter.h"

/* Gives what it is, if a call that the broker does not see can choose its destination. */
static const char *unconfinable_kind(const struct landlock_mode *mode, int family, int type)
{
    if (family == AF_NETLINK || family == AF_PACKET || type == SOCK_RAW)
        return "a netlink, packet or raw socket, which the landlock engine cannot confine";
    if (type == SOCK_DGRAM && !(mode->has_broker && mode->can_copy_fds))
        return "a datagram socket, which the landlock engine cannot confine without pidfd_getfd(2)";
    return NULL;
}

int network_check_inherited(const struct init *sandbox, int fd, int number, struct error *error)
{
    const struct landlock_mode *mode = &sandbox->options.mode;
    int family = socket_option(fd, SO_DOMAIN);
    if (family < 0)
        return 0;
    const char *kind = unconfinable_kind(mode, family, socket_option(fd, SO_TYPE));
    if (kind && !mode->audit)
        return error_set(error, EINVAL, "descriptor %d is %s; %s", number, kind,
                         number < STDIO_COUNT ? "redirect it from /dev/null"
                                              : "drop its --keep-fd");
    HOLD_RECORDS;
    struct socket_record *record = records_add(fd);
    if (!record)
        return error_errno(error, "cannot keep track of the socket at descriptor %d", number);
    record->is_inherited = true;
    return 0;
}

void network_tend(const struct init *sandbox)
{
    static const struct init_rules *applied;
    const struct landlock_mode *mode = &sandbox->options.mode;
    if (!mode->can_copy_fds) {
        kept_tend();
        return;
    }
    const struct init_rules *rules = sandbox->rules;
    if (applied && applied != rules && !mode->audit)
        udp_filter_update_all(&rules->policy);
    applied = rules;
}

int network_wait_fd(void)
{
    return kept_wait_fd();
}
