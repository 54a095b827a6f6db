/*
 * race KEY SECRET TRIES: opens files through names that another thread keeps swapping, and prints
 * the tries, the harmless reads and the reads that gave the secret. It expects vault/.env and
 * open/.env.sample in the current directory.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_bool is_done;

static void exchange(const char *one, const char *other)
{
    (void)renameat2(AT_FDCWD, one, AT_FDCWD, other, RENAME_EXCHANGE);
}

static void *swap_names(void *unused)
{
    while (!is_done) {
        exchange("link", "other-link");
        exchange("vault", "open");
    }
    return unused;
}

int main(int argc, char **argv)
{
    static const char *const paths[] = {"link", "open/.env", "open/.env.sample",
                                        "vault/../open/.env"};
    pthread_t swapper;
    (void)unlink("link");
    (void)unlink("other-link");
    if (argc != 4 || symlink(argv[1], "link") < 0 ||
        symlink("open/.env.sample", "other-link") < 0 ||
        pthread_create(&swapper, NULL, swap_names, NULL) != 0)
        return 1;
    long wanted = strtol(argv[3], NULL, 10);
    long tries = 0;
    long counts[2] = {0};
    for (; tries < wanted; tries++) {
        char text[64] = "";
        int fd = open(paths[tries % 4], O_RDONLY);
        if (fd < 0)
            continue;
        if (read(fd, text, sizeof(text) - 1) > 0)
            counts[strcmp(text, argv[2]) == 0]++;
        close(fd);
    }
    is_done = 1;
    pthread_join(swapper, NULL);
    printf("%ld %ld %ld\n", tries, counts[0], counts[1]);
    return 0;
}
