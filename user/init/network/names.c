/* getpeername(2) and getsockname(2), which show neither the gateway nor a stand-in. */
#include "init/network/handlers.h"
#include "init/network/peer.h"

long handle_name(struct caller *caller)
{
    bool is_peer = caller->call.data.nr == SYS_getpeername;
    AUTO_SOCKET struct task_socket socket;
    int result = task_socket_open(caller, &socket);
    bool is_redirected = is_peer && socket.record.gateway_port;
    if (result < 0 || (!is_redirected && socket.stand_in < 0))
        return CALLER_CONTINUE;
    struct peer name = {.room = {0}, .length = sizeof(name.room)};
    if (result == SOCKET_NOT_KEPT)
        peer_recall(&name, &socket.record);
    else if ((is_peer ? getpeername : getsockname)(socket.fd, &name.any, &name.length) < 0)
        return -errno;
    else if (is_peer)
        peer_hide_gateway(&name, &socket.record);
    return peer_write(caller, &name, caller_argument(caller, 1), caller_argument(caller, 2));
}
