#include "init/network/options.h"

#include "init/network/handlers.h"
#include "init/network/task_socket.h"
#include "log/causes.h"

bool options_can_route(int level, int name)
{
    if (level == SOL_IP)
        return name == IP_OPTIONS || name == IP_RETOPTS;
    return level == SOL_IPV6 &&
           (name == IPV6_RTHDR || name == IPV6_2292RTHDR || name == IPV6_2292PKTOPTIONS);
}

int options_refuse_route(const struct caller *caller)
{
    return caller_decide(caller,
                         (struct decision){.op = OP_SEND,
                                           .target = "packet with IP options",
                                           .reason = CAUSE_TEXT_IP_OPTIONS},
                         EPERM);
}

/* A UDP socket's filter holds the rules for arrivals. Nothing else is known to need one. */
static long change_filter(const struct caller *caller)
{
    if (caller_mode(caller)->audit)
        return CALLER_CONTINUE;
    return caller_decide(caller,
                         (struct decision){.op = OP_SOCKET,
                                           .target = "socket filter",
                                           .reason = "a socket's filter holds the `listen` rules"},
                         EPERM);
}

long handle_setsockopt(struct caller *caller)
{
    int level = caller_int(caller, 1);
    if (level == SOL_SOCKET)
        return change_filter(caller);
    if (options_can_route(level, caller_int(caller, 2))) {
        /* With no bytes, the call removes the option. */
        int result = caller_int(caller, 4) ? options_refuse_route(caller) : 0;
        return result < 0 ? result : CALLER_CONTINUE;
    }
    AUTO_SOCKET struct task_socket socket;
    return task_socket_open(caller, &socket) == 0 && socket.stand_in >= 0 ? 0 : CALLER_CONTINUE;
}
