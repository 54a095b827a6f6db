#include "init/network/records.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash_table.h"

enum {
    FEWEST_TO_PRUNE = 256
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table inodes;
static VECTOR(struct socket_record) records;
static size_t count_after_pruning;
/* An epoll set forgets a socket when it closes, and does not keep it open. */
static int living = -1;

int records_lock(void)
{
    return pthread_mutex_lock(&lock);
}

void records_unlock(const int *unused)
{
    (void)unused;
    (void)pthread_mutex_unlock(&lock);
}

uint64_t socket_inode(int socket)
{
    struct stat status;
    return fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

uint64_t socket_cookie(int socket)
{
    uint64_t cookie = 0;
    (void)getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

int socket_option(int socket, int name)
{
    int value;
    return getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)}) < 0 ? -1
                                                                                         : value;
}

struct endpoint socket_local_end(int socket)
{
    union socket_address name = {.v6 = {0}};
    (void)getsockname(socket, &name.any, &(socklen_t){sizeof(name)});
    return endpoint_of(&name.any);
}

static struct socket_record *place_of(uint64_t inode)
{
    uint32_t number = hash_table_add(&inodes, &inode, sizeof(inode));
    return number > records.count ? VECTOR_PUSH(&records) : &records.items[number - 1];
}

static bool list_living(struct hash_table *cookies)
{
    static const char label[] = " data:";
    AUTO_FREE char *path = xasprintf("/proc/self/fdinfo/%d", living);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read_at(AT_FDCWD, path, SIZE_MAX, &text) < 0)
        return false;
    for (const char *at = buffer_text(&text); (at = strstr(at, label)); at++) {
        uint64_t cookie = strtoull(at + strlen(label), NULL, 16);
        (void)hash_table_add(cookies, &cookie, sizeof(cookie));
    }
    return true;
}

bool records_prune(void)
{
    AUTO(hash_table_free) struct hash_table cookies = {0};
    count_after_pruning = records.count;
    if (records.count && !list_living(&cookies))
        return false;
    hash_table_clear(&inodes);
    count_after_pruning = 0;
    VECTOR_FOR_EACH (record, &records) {
        if (!hash_table_find(&cookies, &record->cookie, sizeof(record->cookie)))
            continue;
        (void)hash_table_add(&inodes, &record->inode, sizeof(record->inode));
        records.items[count_after_pruning++] = *record;
    }
    records.count = count_after_pruning;
    return true;
}

struct socket_record *records_find(uint64_t inode, uint64_t cookie)
{
    uint32_t number = hash_table_find(&inodes, &inode, sizeof(inode));
    struct socket_record *record = number ? &records.items[number - 1] : NULL;
    return record && (!cookie || record->cookie == cookie) ? record : NULL;
}

struct socket_record *records_add(int socket)
{
    uint64_t inode = socket_inode(socket);
    uint64_t cookie = socket_cookie(socket);
    struct socket_record *record = records_find(inode, cookie);
    if (record)
        return record;
    if (records.count >= 2 * count_after_pruning + FEWEST_TO_PRUNE)
        (void)records_prune();
    if (living < 0)
        living = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(living, EPOLL_CTL_ADD, socket, &(struct epoll_event){.data.u64 = cookie}) < 0)
        return NULL;
    record = place_of(inode);
    *record = (struct socket_record){
        .inode = inode, .cookie = cookie, .kept = -1, .relay = -1, .real = -1};
    return record;
}

void records_visit(record_visitor *visit, void *context)
{
    VECTOR_FOR_EACH (record, &records)
        visit(record, context);
}
