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
    int loan;
    bool is_open; /* `fd` is a copy of the task's, not O_PATH */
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

/* Forgets closed terminals, and what came with this loan if that is not 0. */
static void prune(int loan)
{
    for (size_t i = files.count; i--;) {
        if (loan ? files.items[i].loan != loan : !is_closed_terminal(&files.items[i]))
            continue;
        close_fd(&files.items[i].fd);
        files.items[i] = files.items[--files.count];
    }
}

/* Takes the descriptor. */
static void hold(struct held_file file)
{
    if (fstat(file.fd, &file.status) < 0) {
        close_fd(&file.fd);
        return;
    }
    pthread_mutex_lock(&lock);
    prune(0);
    *VECTOR_PUSH(&files) = file;
    pthread_mutex_unlock(&lock);
}

static unsigned rights_for(bool reads, bool writes)
{
    return (reads ? HELD_READ : 0) | (writes ? HELD_WRITE : 0);
}

void held_note_inherited(const struct init *sandbox, int fd, int loan)
{
    int flags = fcntl(fd, F_GETFL);
    struct stat status;
    if (flags < 0 || flags & O_PATH || fstat(fd, &status) < 0)
        return;
    bool is_open = loan && S_ISREG(status.st_mode);
    hold((struct held_file){
        .fd = is_open ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : descriptor_reopen(sandbox, fd, O_PATH),
        .rights = rights_for((flags & O_ACCMODE) != O_WRONLY, (flags & O_ACCMODE) != O_RDONLY),
        .loan = loan,
        .is_open = is_open});
}

void held_recall(int loan)
{
    pthread_mutex_lock(&lock);
    prune(loan);
    pthread_mutex_unlock(&lock);
}

int held_copy_lent(const struct stat *status, bool reads, bool writes)
{
    unsigned needed = rights_for(reads, writes);
    int copy = -1;
    pthread_mutex_lock(&lock);
    VECTOR_FOR_EACH (file, &files)
        if (copy < 0 && file->is_open && is_same_file(&file->status, status) &&
            (file->rights & needed) == needed)
            copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&lock);
    return copy < 0 ? -EACCES : copy;
}

void held_note_terminal(int master)
{
    unsigned number;
    if (ioctl(master, TIOCGPTN, &number) < 0)
        return;
    AUTO_FREE char *path = xasprintf("/dev/pts/%u", number);
    struct stat status;
    if (stat(path, &status) == 0 && !held_is_own_terminal(&status))
        hold((struct held_file){open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC), .rights = HELD_OWN});
}

bool held_may_reopen(const struct stat *status, bool reads, bool writes)
{
    unsigned needed = rights_for(reads, writes);
    return (rights_of(status) & needed) == needed;
}

bool held_is_own_terminal(const struct stat *status)
{
    return rights_of(status) & HELD_OWN;
}
