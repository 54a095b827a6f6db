#include "daemon/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/path.h"
#include "daemon/hook_server.h"
#include "daemon/scope.h"
#include "host/last_good.h"
#include "sandbox/control.h"

enum {
    TICK_MS = 1000,
    PER_SCOPE = 1 + GATEWAY_COUNT,
};

enum wait {
    SIGNALS,
    CALLERS,
    CONTROL,
    HOOKS,
    CONTAINERS,
    FIRST_SCOPE,
    WAIT_COUNT = FIRST_SCOPE + MAX_SCOPES * PER_SCOPE
};

/* systemd's readiness protocol is one datagram, which is not worth a library. */
void daemon_notify(const char *state)
{
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || strlen(name) > sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (*name == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    (void)sendto(fd, state, strlen(state), MSG_NOSIGNAL, (void *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name)));
}

static int take_lock(struct error *error)
{
    if (!account_is_privileged())
        return error_set(error, EPERM, "the daemon needs root");
    (void)umask(022);
    (void)mkdir(DAEMON_DIRECTORY, 0755);
    /* Before any load, so that the scopes get their rule for it. */
    (void)mkdir(STATE_DIRECTORY, 0700);
    AUTO_CLOSE int lock = open(DAEMON_LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0)
        return error_errno(error, "cannot open the lock in " DAEMON_DIRECTORY);
    /* Unlike flock(2), lockf(3) is not inherited by children, which may outlive the daemon. */
    if (lockf(lock, F_TLOCK, 0) < 0)
        return error_set(
            error, EBUSY,
            "another daemon is running; 'bpfsbx reload' has it read its configuration again");
    return take_fd(&lock);
}

/* Each scope and container holds its anchors open, twice over during a reload. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static int watch_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    static const int watched[] = {SIGHUP, SIGINT, SIGTERM, SIGCHLD, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < ARRAY_SIZE(watched); i++)
        sigaddset(&signals, watched[i]);
    (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Gives false if the daemon is to stop. Reaps every child that has ended. */
static bool handle_signals(struct daemon *daemon, int signals)
{
    struct signalfd_siginfo signal;
    struct error error;
    while (read(signals, &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM)
            return false;
        if (signal.ssi_signo == SIGHUP)
            (void)daemon_reload(daemon, NULL, &error);
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    return true;
}

/* Also rotates the log. Gives the milliseconds until the next flush is due, or -1. */
static int flush_logs(struct daemon *daemon)
{
    int wait_ms = containers_flush(&daemon->containers);
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i])
            wait_ms = clock_sooner(wait_ms, event_sink_flush(&daemon->scopes[i]->sink));
    const struct host_config *config = daemon->config;
    struct log_file log;
    struct error error;
    if (!log_file_rotate(&daemon->log, config->log_path, config->log_max_bytes, config->log_keep) ||
        log_file_open(config->log_path, &log, &error) < 0)
        return wait_ms;
    daemon_switch_log(daemon, log);
    /* `learn` needs each scope's start line in every file. */
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i])
            scope_announce(daemon->scopes[i]);
    return 0;
}

static void list_scope_waits(const struct daemon *daemon, struct pollfd *waits, bool is_gathering)
{
    for (size_t i = 0; i < MAX_SCOPES; i++, waits += PER_SCOPE) {
        const struct scope *scope = daemon->scopes[i];
        waits[0] =
            (struct pollfd){.fd = scope && !is_gathering ? scope->ring.fd : -1, .events = POLLIN};
        for (size_t k = 0; k < GATEWAY_COUNT; k++)
            waits[1 + k] = (struct pollfd){
                .fd = scope ? event_sink_gateway_fd(&scope->sink, k) : -1, .events = POLLIN};
    }
}

/* Gives true if it emptied the rings, which then rest for RING_GATHER_MS. */
static bool serve_scopes(struct daemon *daemon, const struct pollfd *waits)
{
    bool had_events = waits[CONTAINERS].revents;
    bool has_more = had_events && containers_serve(daemon);
    waits += FIRST_SCOPE;
    for (size_t i = 0; i < MAX_SCOPES; i++, waits += PER_SCOPE) {
        if (waits[1].revents || waits[2].revents)
            event_sink_drain_gateways(&daemon->scopes[i]->sink);
        if (waits[0].revents)
            has_more |= scope_drain(&daemon->programs, daemon->scopes[i]);
        had_events |= waits[0].revents != 0;
    }
    return had_events && !has_more;
}

static void serve(struct daemon *daemon, int signals)
{
    uint64_t next_tick = 0;
    for (bool is_gathering = false;;) {
        if (!clock_until(next_tick)) {
            struct error error;
            if (watch_wants_reload(&daemon->watch) && daemon_reload(daemon, NULL, &error) == 0)
                report("reloaded, since the configuration has changed");
            daemon_tend(daemon);
            daemon_write_metrics(daemon);
            next_tick = clock_now_ms() + TICK_MS;
        }
        struct pollfd waits[WAIT_COUNT] = {
            [SIGNALS] = {.fd = signals, .events = POLLIN},
            [CALLERS] = {.fd = daemon->clients.listener, .events = POLLIN},
            [CONTROL] = {.fd = daemon->control, .events = POLLIN},
            [HOOKS] = {.fd = daemon->hook_listener, .events = POLLIN},
            [CONTAINERS] = {.fd = is_gathering ? -1 : daemon->containers.events, .events = POLLIN},
        };
        list_scope_waits(daemon, waits + FIRST_SCOPE, is_gathering);
        (void)poll(waits, WAIT_COUNT,
                   clock_sooner(flush_logs(daemon),
                                is_gathering ? RING_GATHER_MS : clock_until(next_tick)));
        is_gathering = serve_scopes(daemon, waits);
        if (waits[CALLERS].revents)
            clients_accept(&daemon->clients, &daemon->containers,
                           daemon->config->sandboxes_per_user);
        if (waits[CONTROL].revents)
            daemon_answer(daemon);
        if (waits[HOOKS].revents)
            hook_server_answer(daemon);
        if (waits[SIGNALS].revents && !handle_signals(daemon, signals))
            return;
    }
}

/* The anchors stay open until exit, when the kernel stops using them. */
static void end_logs(struct daemon *daemon)
{
    containers_end_logs(daemon);
    for (size_t i = 0; i < MAX_SCOPES; i++) {
        if (!daemon->scopes[i])
            continue;
        (void)scope_drain(&daemon->programs, daemon->scopes[i]);
        event_sink_end(&daemon->scopes[i]->sink, &(struct exit_event){0});
    }
    if (daemon->config->scopes.count)
        report("the scopes stay in force; 'bpfsbx unload --force' lifts them");
}

int daemon_run(const char *config_path, const char *cli_path, bool watches, struct error *error)
{
    static struct daemon daemon = {.log = {.fd = -1}};
    daemon.cli_path = cli_path;
    daemon.watches = watches;
    daemon.containers.events = epoll_create1(EPOLL_CLOEXEC);
    AUTO_FREE char *directory = getcwd(NULL, 0);
    daemon.config_path = *config_path == '/' || !directory ? xstrdup(config_path)
                                                           : path_join(directory, config_path);
    AUTO_CLOSE int signals = watch_signals();
    /* The lock is never closed, so the next daemon starts only after this one has exited. */
    int result = take_lock(error);
    if (result < 0)
        return result;
    allow_many_descriptors();
    if (signals < 0 || daemon.containers.events < 0 || chdir("/") < 0)
        return error_errno(error, "cannot set the daemon up");
    if ((result = daemon_load(&daemon, error)) < 0 ||
        (result = clients_listen(&daemon.clients, error)) < 0 ||
        (result = daemon.hook_listener = clients_listen_at(HOOK_SOCKET, 0600, error)) < 0 ||
        (result = daemon.control = control_listen(CONTROL_DAEMON, error)) < 0)
        return result;
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon.scopes[i])
            (void)scope_drain(&daemon.programs, daemon.scopes[i]);
    daemon_notify("READY=1");
    report("ready, with %zu scope%s", daemon.config->scopes.count,
           daemon.config->scopes.count == 1 ? "" : "s");
    serve(&daemon, signals);
    end_logs(&daemon);
    return 0;
}
