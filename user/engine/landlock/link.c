/* The launcher's end of its link to init: signal numbers go down, and wait statuses up. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "engine/landlock/state.h"

void landlock_started(struct landlock *sandbox)
{
    if (sandbox)
        close_fd(&sandbox->link[1]);
}

void landlock_signal(struct landlock *sandbox, int number)
{
    if (send(sandbox->link[0], &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
        sandbox->continues_sent += number == SIGCONT;
}

int landlock_wait_status(const struct landlock *sandbox, int child_status)
{
    int known = sandbox ? sandbox->shared->command_status : -1;
    return known < 0 ? child_status : known;
}

int landlock_status_fd(const struct landlock *sandbox)
{
    return sandbox ? sandbox->link[0] : -1;
}

bool landlock_take_stop(struct landlock *sandbox, int *number)
{
    struct command_news news;
    bool is_stopped = false;
    for (;;) {
        ssize_t length = recv(sandbox->link[0], &news, sizeof(news), MSG_DONTWAIT);
        if (length != sizeof(news)) {
            if (length < 0 && errno == EAGAIN)
                return is_stopped;
            close_fd(&sandbox->link[0]);
            return false;
        }
        /* A SIGCONT that was still on its way has ended that stop. */
        is_stopped = WIFSTOPPED(news.status) && news.continues_passed_on == sandbox->continues_sent;
        *number = WSTOPSIG(news.status);
    }
}
