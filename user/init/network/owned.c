#include "init/owned.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"

struct socket_file {
    int fd; /* held, so that no other file gets its inode number */
    dev_t device;
    ino_t inode;
};

struct abstract_name {
    struct sockaddr_un name;
    socklen_t length;
    int type;
    uint64_t cookie;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(uint64_t) cookies; /* sorted */
static VECTOR(struct socket_file) files;
static VECTOR(struct abstract_name) names;
/* An epoll set forgets a socket when it closes, and does not keep it open. */
static int living = -1;

static void unlock(const int *unused)
{
    (void)unused;
    (void)pthread_mutex_unlock(&lock);
}

#define HOLD_LOCK AUTO(unlock) const int held = pthread_mutex_lock(&lock)

/* No two sockets get the same cookie while the machine runs. */
static uint64_t cookie_of(int socket)
{
    uint64_t cookie = 0;
    socklen_t size = sizeof(cookie);
    (void)getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &size);
    return cookie;
}

static int compare_cookies(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void owned_add_network_socket(int socket)
{
    uint64_t cookie = cookie_of(socket);
    HOLD_LOCK;
    uint64_t *place = VECTOR_PUSH(&cookies);
    for (; place > cookies.items && place[-1] > cookie; place--)
        place[0] = place[-1];
    *place = cookie;
}

bool owned_has_network_socket(int socket)
{
    uint64_t cookie = cookie_of(socket);
    HOLD_LOCK;
    return cookie && cookies.count &&
           bsearch(&cookie, cookies.items, cookies.count, sizeof(cookie), compare_cookies);
}

static void forget_removed_files(void)
{
    for (size_t i = files.count; i--;) {
        struct stat status;
        if (fstat(files.items[i].fd, &status) == 0 && status.st_nlink)
            continue;
        close_fd(&files.items[i].fd);
        files.items[i] = files.items[--files.count];
    }
}

void owned_add_socket_file(int file)
{
    struct stat status;
    HOLD_LOCK;
    if (files.count == files.capacity)
        forget_removed_files();
    if (fstat(file, &status) == 0)
        *VECTOR_PUSH(&files) = (struct socket_file){file, status.st_dev, status.st_ino};
    else
        close_fd(&file);
}

bool owned_has_socket_file(int file)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return false;
    HOLD_LOCK;
    VECTOR_FOR_EACH (known, &files)
        if (known->device == status.st_dev && known->inode == status.st_ino)
            return true;
    return false;
}

static void forget_closed_names(void)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fdinfo/%d", living);
    AUTO_BUFFER struct buffer members = {0};
    (void)file_read_at(AT_FDCWD, path, SIZE_MAX, &members);
    for (size_t i = names.count; i--;) {
        AUTO_FREE char *entry = xasprintf("data: %16" PRIx64 " ", names.items[i].cookie);
        if (!strstr(buffer_text(&members), entry))
            names.items[i] = names.items[--names.count];
    }
}

void owned_add_abstract(int socket)
{
    struct abstract_name entry = {.length = sizeof(entry.name), .cookie = cookie_of(socket)};
    socklen_t size = sizeof(entry.type);
    if (getsockname(socket, (struct sockaddr *)&entry.name, &entry.length) < 0 ||
        entry.length <= sizeof(sa_family_t) || entry.name.sun_path[0] ||
        getsockopt(socket, SOL_SOCKET, SO_TYPE, &entry.type, &size) < 0)
        return;
    HOLD_LOCK;
    if (living < 0)
        living = epoll_create1(EPOLL_CLOEXEC);
    if (names.count == names.capacity)
        forget_closed_names();
    if (epoll_ctl(living, EPOLL_CTL_ADD, socket, &(struct epoll_event){.data.u64 = entry.cookie}) ==
        0)
        *VECTOR_PUSH(&names) = entry;
}

bool owned_has_abstract(const struct sockaddr_un *name, socklen_t length, int type)
{
    HOLD_LOCK;
    forget_closed_names();
    VECTOR_FOR_EACH (known, &names)
        if (known->type == type && known->length == length && !memcmp(&known->name, name, length))
            return true;
    return false;
}
