/*
 * read(2), write(2), send(2) and recv(2) name no address, so they never come to the broker. With no
 * broker, a task can make only sockets that reach no one.
 */
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>

#include "base/cleanup.h"
#include "init/network/handlers.h"

#define REFUSED .error = EACCES
#define SOCKET(...) CALL(socket, handle_socket, __VA_ARGS__)
/* AF_INET and AF_INET6 differ in one bit. */
#define IS_INTERNET ARG_MASKED(0, UINT32_MAX & ~(uint32_t)(AF_INET ^ AF_INET6), AF_INET)
/* SOCK_DGRAM, and SOCK_RAW, which a unix socket takes for the same. */
#define IS_DATAGRAM ARG_HAS(1, SOCK_DGRAM)
#define OPTION(level, name)                                                                        \
    CALL(setsockopt, handle_setsockopt, .tests = {ARG_IS(1, level), ARG_IS(2, name)})
#define NAMESPACE_FLAGS                                                                            \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

static const struct call_rule rules[] = {
    /* Every family but AF_UNIX (1), AF_INET (2), AF_INET6 (10) and AF_NETLINK (16). */
    SOCKET(REFUSED, .tests = {ARG_IS(0, 3)}),
    SOCKET(REFUSED, .tests = {ARG_MASKED(0, UINT32_MAX - 3, 4)}),
    SOCKET(REFUSED, .tests = {ARG_MASKED(0, UINT32_MAX - 1, 8)}),
    SOCKET(REFUSED, .tests = {ARG_IS(0, 11)}),
    SOCKET(REFUSED, .tests = {ARG_MASKED(0, UINT32_MAX - 3, 12)}),
    SOCKET(REFUSED, .tests = {ARG_ABOVE(0, AF_NETLINK)}),
    SOCKET(REFUSED, .tests = {ARG_IS(0, AF_NETLINK), ARG_IS_NOT(2, NETLINK_ROUTE)}),
    CALL(socketpair, handle_socketpair, REFUSED, .tests = {ARG_IS_NOT(0, AF_UNIX)}),

    /* Every internet socket but plain TCP. No stream protocol has a lower number. */
    SOCKET(REFUSED, .unless = WHEN_NO_FD_COPIES, .tests = {IS_INTERNET, ARG_HAS(1, 2)}),
    SOCKET(REFUSED, .unless = WHEN_NO_FD_COPIES, .tests = {IS_INTERNET, ARG_HAS(1, 4)}),
    SOCKET(REFUSED, .unless = WHEN_NO_FD_COPIES, .tests = {IS_INTERNET, ARG_HAS(1, 8)}),
    SOCKET(REFUSED, .unless = WHEN_NO_FD_COPIES, .tests = {IS_INTERNET, ARG_ABOVE(2, IPPROTO_TCP)}),

    /* Without pidfd_getfd(2) the broker makes every socket, to have a copy. */
    SOCKET(REFUSED, .when = WHEN_NO_FD_COPIES, .tests = {IS_INTERNET}),
    SOCKET(REFUSED, .when = WHEN_NO_FD_COPIES, .tests = {ARG_IS(0, AF_UNIX), IS_DATAGRAM}),
    SOCKET(.when = WHEN_NO_FD_COPIES, .tests = {ARG_IS(0, AF_UNIX), ARG_MASKED(1, SOCK_DGRAM, 0)}),
    SOCKET(.when = WHEN_NO_FD_COPIES,
           .tests = {ARG_IS(0, AF_NETLINK), ARG_MASKED(2, UINT64_MAX, 0)}),
    CALL(socketpair, handle_socketpair, REFUSED, .when = WHEN_NO_FD_COPIES,
         .tests = {ARG_IS(0, AF_UNIX), IS_DATAGRAM}),

    CALL(connect, handle_connect, REFUSED),
    CALL(bind, handle_bind),
    CALL(listen, handle_listen, REFUSED),
    CALL(accept, handle_accept, .when = WHEN_ARRIVALS, .unless = WHEN_NO_FD_COPIES),
    CALL(accept4, handle_accept, .when = WHEN_ARRIVALS, .unless = WHEN_NO_FD_COPIES),

    /* Without copies, no task has a datagram socket, so only Fast Open can aim a message. */
    CALL(sendto, handle_send, .tests = {ARG_IS_NOT(4, 0)}),
    CALL(sendmsg, handle_send, .unless = WHEN_NO_FD_COPIES),
    CALL(sendmmsg, handle_send, .unless = WHEN_NO_FD_COPIES),
    CALL(sendmsg, handle_send, .when = WHEN_NO_FD_COPIES, .tests = {ARG_HAS(2, MSG_FASTOPEN)}),
    CALL(sendmmsg, handle_send, .when = WHEN_NO_FD_COPIES, .tests = {ARG_HAS(3, MSG_FASTOPEN)}),
    CALL(clone, handle_shared_fd_table, .unless = WHEN_NO_FD_COPIES,
         .tests = {ARG_MASKED(0, CLONE_FILES | CLONE_THREAD | NAMESPACE_FLAGS, CLONE_FILES)}),

    /* To learn who may be answered, and to hide the gateway's address. */
    CALL(recvfrom, handle_receive, .tests = {ARG_IS_NOT(4, 0)}),
    CALL(recvmsg, handle_receive, .when = WHEN_GATEWAY),
    CALL(recvmmsg, handle_receive, .when = WHEN_GATEWAY),
    CALL(recvmsg, handle_receive, .when = WHEN_ARRIVALS, .unless = WHEN_GATEWAY),
    CALL(recvmmsg, handle_receive, .when = WHEN_ARRIVALS, .unless = WHEN_GATEWAY),
    CALL(getpeername, handle_name, .when = WHEN_GATEWAY, .unless = WHEN_NO_FD_COPIES),
    CALL(getpeername, handle_name, .when = WHEN_NO_FD_COPIES),
    CALL(getsockname, handle_name, .when = WHEN_NO_FD_COPIES),

    OPTION(SOL_IP, IP_OPTIONS),
    OPTION(SOL_IPV6, IPV6_RTHDR),
    OPTION(SOL_IPV6, IPV6_2292RTHDR),
    OPTION(SOL_IPV6, IPV6_2292PKTOPTIONS),
    OPTION(SOL_SOCKET, SO_ATTACH_FILTER),
    OPTION(SOL_SOCKET, SO_ATTACH_BPF),
    OPTION(SOL_SOCKET, SO_DETACH_FILTER),
    OPTION(SOL_SOCKET, SO_LOCK_FILTER),
    /* glibc's resolver gives up if it cannot set these, which a stand-in does not have. */
    CALL(setsockopt, handle_setsockopt, .when = WHEN_NO_FD_COPIES,
         .tests = {ARG_IS(1, SOL_IP), ARG_IS(2, IP_RECVERR)}),
    CALL(setsockopt, handle_setsockopt, .when = WHEN_NO_FD_COPIES,
         .tests = {ARG_IS(1, SOL_IPV6), ARG_IS(2, IPV6_RECVERR)}),
};

const struct call_table network_calls = {rules, ARRAY_SIZE(rules)};
