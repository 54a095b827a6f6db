#include "init/network/kept.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/hash_table.h"
#include "init/network/holders.h"

enum {
    SWEEP_PERIOD_MS = 250,
    /* A new socket is in no task yet, and one sweep can miss a socket that is being moved. */
    MISSES_TO_CLOSE = 2,
    MAX_DATAGRAM_BYTES = 1 << 16,
    SWEEP_EVENT = 0, /* other events carry an inode number */
};

struct sweep {
    struct hash_table held;
    bool is_urgent;
    size_t closed;
    size_t left;
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int events = -1;
static int timer = -1;
static bool is_sweep_due; /* under the records' lock */

static int watch(int fd, uint32_t wanted, uint64_t data)
{
    struct epoll_event event = {.events = wanted, .data.u64 = data};
    return epoll_ctl(events, EPOLL_CTL_ADD, fd, &event);
}

static void set_up(void)
{
    events = epoll_create1(EPOLL_CLOEXEC);
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    (void)watch(timer, EPOLLIN | EPOLLET, SWEEP_EVENT);
}

int kept_wait_fd(void)
{
    (void)pthread_once(&once, set_up);
    return events;
}

static void plan_sweep(void)
{
    struct itimerspec delay = {.it_value.tv_nsec = SWEEP_PERIOD_MS * 1000000L};
    if (!is_sweep_due && kept_wait_fd() >= 0)
        is_sweep_due = timerfd_settime(timer, 0, &delay, NULL) == 0;
}

static struct socket_record *keep(int socket)
{
    struct socket_record *record = records_add(socket);
    if (!record || (record->kept = fcntl(socket, F_DUPFD_CLOEXEC, 0)) < 0)
        return NULL;
    plan_sweep();
    return record;
}

int kept_add(int socket)
{
    HOLD_RECORDS;
    return keep(socket) ? 0 : -errno;
}

int kept_add_stand_in(int real, int flags)
{
    AUTO_CLOSE int owned = real;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0, pair) < 0)
        return -errno;
    AUTO_CLOSE int stand_in = pair[0];
    AUTO_CLOSE int relay = pair[1];
    HOLD_RECORDS;
    struct socket_record *record = keep(stand_in);
    if (!record || watch(relay, EPOLLIN | EPOLLET, record->inode) < 0 ||
        watch(real, EPOLLIN | EPOLLET, record->inode) < 0)
        return -errno;
    record->is_own_udp = true;
    record->relay = take_fd(&relay);
    record->real = take_fd(&owned);
    return take_fd(&stand_in);
}

static void release(struct socket_record *record)
{
    close_fd(&record->kept);
    close_fd(&record->relay);
    close_fd(&record->real);
}

void kept_release(const struct task_socket *socket)
{
    HOLD_RECORDS;
    struct socket_record *record = records_find(socket->record.inode, socket->record.cookie);
    if (record)
        release(record);
}

static bool is_connected(int socket)
{
    struct sockaddr_storage peer;
    return getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0;
}

void kept_release_when_connected(const struct task_socket *socket)
{
    if (is_connected(socket->fd))
        kept_release(socket);
    else
        (void)watch(socket->fd, EPOLLOUT | EPOLLET, socket->record.inode);
}

static void note_held(pid_t process, int fd, uint64_t inode, void *context)
{
    (void)process;
    (void)fd;
    (void)hash_table_add(&((struct sweep *)context)->held, &inode, sizeof(inode));
}

static void sweep_record(struct socket_record *record, void *context)
{
    struct sweep *sweep = context;
    if (record->kept < 0)
        return;
    bool is_held = hash_table_find(&sweep->held, &record->inode, sizeof(record->inode));
    if (is_held || !sweep->is_urgent)
        record->misses = is_held ? 0 : record->misses + 1;
    if (is_held || (sweep->is_urgent ? !record->is_bound : record->misses < MISSES_TO_CLOSE)) {
        sweep->left++;
        return;
    }
    release(record);
    sweep->closed++;
}

/* The lock is held throughout, or a socket that was made and bound meanwhile would look closed. */
static bool run_sweep(bool is_urgent)
{
    struct sweep sweep = {.is_urgent = is_urgent};
    HOLD_RECORDS;
    holders_visit(note_held, &sweep);
    records_visit(sweep_record, &sweep);
    hash_table_free(&sweep.held);
    is_sweep_due &= is_urgent;
    if (sweep.left)
        plan_sweep();
    return sweep.closed;
}

bool kept_sweep_now(void)
{
    return run_sweep(true);
}

/* What does not fit is dropped, as UDP may. The queues are finite, but a task can refill them. */
static void relay_datagrams(int from, int to)
{
    static char datagram[MAX_DATAGRAM_BYTES];
    for (int left = 1024; left > 0; left--) {
        ssize_t length = recv(from, datagram, sizeof(datagram), MSG_DONTWAIT);
        if (length == 0 || (length < 0 && errno == EAGAIN))
            return;
        if (length > 0)
            (void)send(to, datagram, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

static void serve(uint64_t inode)
{
    HOLD_RECORDS;
    struct socket_record *record = records_find(inode, 0);
    /* Only the gateway is written to, even if a connect(2) was allowed for its source address. */
    if (record && record->real >= 0) {
        relay_datagrams(record->relay, record->gateway_port ? record->real : -1);
        relay_datagrams(record->real, record->relay);
    } else if (record && record->kept >= 0 && is_connected(record->kept)) {
        release(record);
    }
}

void kept_tend(void)
{
    struct epoll_event ready[64];
    int count = epoll_wait(kept_wait_fd(), ready, ARRAY_SIZE(ready), 0);
    for (int i = 0; i < count; i++) {
        if (ready[i].data.u64 == SWEEP_EVENT)
            (void)run_sweep(false);
        else
            serve(ready[i].data.u64);
    }
}
