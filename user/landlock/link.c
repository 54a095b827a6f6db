/* The launcher's end of its link to the warden: signal numbers go down, and wait statuses up. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "landlock/state.h"

void landlock_started(struct landlock *sandbox)
{
    if (sandbox)
        close_fd(&sandbox->link[1]);
}

void landlock_signal(const struct landlock *sandbox, int number)
{
    (void)send(sandbox->link[0], &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT);
}

int landlock_status_fd(const struct landlock *sandbox)
{
    return sandbox ? sandbox->link[0] : -1;
}

bool landlock_take_stop(struct landlock *sandbox, int *number)
{
    int status;
    bool is_stopped = false;
    for (;;) {
        ssize_t length = recv(sandbox->link[0], &status, sizeof(status), MSG_DONTWAIT);
        if (length != sizeof(status)) {
            if (length < 0 && errno == EAGAIN)
                return is_stopped;
            close_fd(&sandbox->link[0]);
            return false;
        }
        is_stopped = WIFSTOPPED(status);
        *number = WSTOPSIG(status);
    }
}
