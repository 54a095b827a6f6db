#include "sandbox/gateway/process.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/address.h"
#include "base/file.h"
#include "base/sibling.h"
#include "engine/landlock/orphans.h"
#include "sandbox/gateway/protocol.h"

#define PROGRAM_NAME "bpfsbx-gateway"

enum {
    WAIT_FOR_PIDFD = 3, /* P_PIDFD, which older libcs lack */
    PROGRAM_FD = GATEWAY_FD_END,
    LONGEST_DELAY_MS = 50,
    TICKET_WAIT_SECONDS = 30,
};

/* Indexed by the number that each gets in the child. */
struct descriptors {
    int of[GATEWAY_FD_END];
};

static void close_descriptors(struct descriptors *descriptors)
{
    for (int i = 0; i < GATEWAY_FD_END; i++)
        close_fd(&descriptors->of[i]);
}

/* Gives the descriptor, or -1 and errno. */
static int listen_on_loopback(struct in6_addr address, int type, uint16_t *port)
{
    union socket_address local;
    socklen_t length = address_to_socket(&address, 0, &local);
    AUTO_CLOSE int fd = socket(local.any.sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof("lo")) < 0 ||
        bind(fd, &local.any, length) < 0 || (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0) ||
        getsockname(fd, &local.any, &length) < 0)
        return -1;
    *port = ntohs(local.any.sa_family == AF_INET ? local.v4.sin_port : local.v6.sin6_port);
    return take_fd(&fd);
}

static int bind_listeners(bool relays, int *fds, struct gateway_ports *ports, struct error *error)
{
    struct in6_addr any = address_from_ipv4(INADDR_ANY);
    struct in6_addr ipv4 = address_from_ipv4(INADDR_LOOPBACK);
    if ((relays &&
         (fds[GATEWAY_FD_RELAY] = listen_on_loopback(any, SOCK_STREAM, &ports->relay)) < 0) ||
        (fds[GATEWAY_FD_DNS_UDP4] = listen_on_loopback(ipv4, SOCK_DGRAM, &ports->dns_udp4)) < 0 ||
        (fds[GATEWAY_FD_DNS_TCP4] = listen_on_loopback(ipv4, SOCK_STREAM, &ports->dns_tcp4)) < 0)
        return error_errno(error, "the gateway cannot listen on loopback");

    fds[GATEWAY_FD_DNS_UDP6] = listen_on_loopback(in6addr_loopback, SOCK_DGRAM, &ports->dns_udp6);
    if (fds[GATEWAY_FD_DNS_UDP6] < 0 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL))
        return 0;
    fds[GATEWAY_FD_DNS_TCP6] = listen_on_loopback(in6addr_loopback, SOCK_STREAM, &ports->dns_tcp6);
    if (fds[GATEWAY_FD_DNS_UDP6] < 0 || fds[GATEWAY_FD_DNS_TCP6] < 0)
        return error_errno(error, "the gateway cannot listen on [::1]");
    return 0;
}

/* The gateway then gets a connection only once its ticket has come, and need not wait for that. */
static int defer_accepts(const int *fds, struct error *error)
{
    static const int listeners[] = {GATEWAY_FD_RELAY, GATEWAY_FD_DNS_TCP4, GATEWAY_FD_DNS_TCP6};
    for (size_t i = 0; i < ARRAY_SIZE(listeners); i++) {
        int fd = fds[listeners[i]];
        if (fd >= 0 && setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){TICKET_WAIT_SECONDS},
                                  sizeof(int)) < 0)
            return error_errno(error, "the gateway cannot listen on loopback");
    }
    return 0;
}

static int move_above_targets(int *fd)
{
    return *fd = fcntl(*fd, F_DUPFD_CLOEXEC, PROGRAM_FD + 1);
}

/* Moves each descriptor to its fixed number. Stderr stays open for the dynamic linker's errors. */
static int arrange_descriptors(int *fds, int program)
{
    if (move_above_targets(&program) < 0)
        return -1;
    for (int i = GATEWAY_FD_CHANNEL; i < GATEWAY_FD_END; i++)
        if (fds[i] >= 0 && move_above_targets(&fds[i]) < 0)
            return -1;
    for (int i = GATEWAY_FD_CHANNEL; i < GATEWAY_FD_END; i++) {
        if (fds[i] < 0)
            close(i);
        else if (dup2(fds[i], i) < 0)
            return -1;
    }
    if (dup3(program, PROGRAM_FD, O_CLOEXEC) < 0)
        return -1;
    fds[GATEWAY_FD_CHANNEL] = GATEWAY_FD_CHANNEL;
    return close_range(PROGRAM_FD + 1, UINT_MAX, 0);
}

/*
 * Delays the exec, since loading the gateway's libraries takes longer than a short command, and
 * most commands look up no name.
 */
static void await_first_use(const int *fds, const sigset_t *wake)
{
    struct pollfd watched[GATEWAY_FD_END + 1];
    for (int i = 0; i < GATEWAY_FD_END; i++)
        watched[i] = (struct pollfd){.fd = fds[i] < 0 ? -1 : i,
                                     .events = i == GATEWAY_FD_CHANNEL ? POLLRDHUP : POLLIN};
    watched[GATEWAY_FD_END] =
        (struct pollfd){.fd = signalfd(-1, wake, SFD_CLOEXEC), .events = POLLIN};
    poll(watched, ARRAY_SIZE(watched), LONGEST_DELAY_MS);
}

static _Noreturn void become_gateway(const struct account *user, const sigset_t *wake, int program,
                                     int *fds)
{
    struct error error;
    if (setsid() < 0 || chdir("/") < 0 || sigprocmask(SIG_SETMASK, wake, NULL) < 0 ||
        arrange_descriptors(fds, program) < 0) {
        error_format_errno(&error, "cannot prepare its process");
    } else if (account_become(user, &error) == 0) {
        await_first_use(fds, wake);
        fexecve(PROGRAM_FD, (char *[]){PROGRAM_NAME, NULL}, (char *[]){NULL});
        error_format_errno(&error, "cannot run %s", PROGRAM_NAME);
    }
    struct buffer message = {0};
    gateway_text_write(&message, GATEWAY_FAILURE, error.text);
    file_write_all(fds[GATEWAY_FD_CHANNEL], message.data, message.length);
    _exit(EXIT_FAILURE);
}

/* The child has the signal blocked from birth, or an early one would be lost. */
static pid_t fork_gateway(const struct account *user, int program, int *fds)
{
    sigset_t wake;
    sigset_t before;
    sigemptyset(&wake);
    sigaddset(&wake, GATEWAY_WAKE_SIGNAL);
    sigprocmask(SIG_BLOCK, &wake, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_gateway(user, &wake, program, fds);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

int gateway_process_start(const struct gateway_options *options, struct gateway_process *out,
                          struct error *error)
{
    AUTO(close_descriptors) struct descriptors descriptors;
    memset(&descriptors, -1, sizeof(descriptors));
    AUTO_CLOSE int program = sibling_open(PROGRAM_NAME, error);
    if (program < 0)
        return program;
    struct gateway_ports ports = {0};
    int result = bind_listeners(!options->audit, descriptors.of, &ports, error);
    if (result < 0 || (options->has_broker && (result = defer_accepts(descriptors.of, error)) < 0))
        return result;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(error, "cannot make the gateway's channel");
    AUTO_CLOSE int channel = pair[0];
    descriptors.of[GATEWAY_FD_CHANNEL] = pair[1];

    pid_t pid = fork_gateway(options->user, program, descriptors.of);
    int pidfd = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return error_errno(error, "cannot start the gateway");
    if (options->has_broker)
        orphans_spare(pid);
    *out = (struct gateway_process){
        .pid = pid, .pidfd = pidfd, .channel = take_fd(&channel), .ports = ports};
    return 0;
}

void gateway_process_wake(const struct gateway_process *process)
{
    syscall(SYS_pidfd_send_signal, process->pidfd, GATEWAY_WAKE_SIGNAL, NULL, 0);
}

/* Uses the pidfd: the launcher may already have reaped the child, and its pid may be reused. */
int gateway_process_end(struct gateway_process *process)
{
    siginfo_t end = {0};
    if (process->pidfd >= 0) {
        syscall(SYS_pidfd_send_signal, process->pidfd, SIGKILL, NULL, 0);
        TEMP_FAILURE_RETRY(waitid((idtype_t)WAIT_FOR_PIDFD, (id_t)process->pidfd, &end, WEXITED));
    }
    close_fd(&process->pidfd);
    return end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED ? end.si_status : 0;
}
