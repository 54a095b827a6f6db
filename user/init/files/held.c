#include "init/files/held.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "init/files/descriptor.h"

enum held_right {
    HELD_READ = 1 << 0,
    HELD_WRITE = 1 << 1,
    HELD_OWN = 1 << 2,
};

struct held_file {
    int fd;
    struct stat status;
    unsigned rights;
};

static VECTOR(struct held_file) files;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* devpts gives a closed terminal's number to the next one, even while the old inode is held. */
static bool is_closed_terminal(const struct held_file *file)
{
    struct stat now;
    return S_ISCHR(file->status.st_mode) && (fstat(file->fd, &now) < 0 || !now.st_nlink);
}

static unsigned rights_of(const struct stat *status)
{
    unsigned rights = 0;
    pthread_mutex_lock(&lock);
    VECTOR_FOR_EACH (file, &files)
        if (is_same_file(&file->status, status) && !is_closed_terminal(file))
            rights |= file->rights;
    pthread_mutex_unlock(&lock);
    return rights;
}

/* Takes the descriptor. */
static void hold(int fd, unsigned rights)
{
    struct held_file file = {.fd = fd, .rights = rights};
    if (fstat(fd, &file.status) < 0 || (rights_of(&file.status) & rights) == rights) {
        close_fd(&fd);
        return;
    }
    pthread_mutex_lock(&lock);
    for (size_t i = files.count; i--;) {
        if (!is_closed_terminal(&files.items[i]))
            continue;
        close_fd(&files.items[i].fd);
        files.items[i] = files.items[--files.count];
    }
    *VECTOR_PUSH(&files) = file;
    pthread_mutex_unlock(&lock);
}

void held_note_inherited(const struct init *sandbox, int fd)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags >= 0 && !(flags & O_PATH))
        hold(descriptor_reopen(sandbox, fd, O_PATH),
             ((flags & O_ACCMODE) != O_WRONLY ? HELD_READ : 0) |
                 ((flags & O_ACCMODE) != O_RDONLY ? HELD_WRITE : 0));
}

void held_note_terminal(int master)
{
    unsigned number;
    if (ioctl(master, TIOCGPTN, &number) < 0)
        return;
    AUTO_FREE char *path = xasprintf("/dev/pts/%u", number);
    hold(open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), HELD_OWN);
}

bool held_may_reopen(const struct stat *status, bool reads, bool writes)
{
    unsigned needed = (reads ? HELD_READ : 0) | (writes ? HELD_WRITE : 0);
    return (rights_of(status) & needed) == needed;
}

bool held_is_own_terminal(const struct stat *status)
{
    return rights_of(status) & HELD_OWN;
}
