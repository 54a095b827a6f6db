/*
 * open_loop DENIED ALLOWED: opens both until its input ends, and prints the rounds, how often the
 * first opened, and how often the second did not.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool opens(const char *path)
{
    int fd = open(path, O_RDONLY);
    return fd >= 0 && close(fd) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long rounds = 0;
    long let_through = 0;
    long refused = 0;
    for (; poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0; rounds++) {
        let_through += opens(argv[1]);
        refused += !opens(argv[2]) || utimensat(AT_FDCWD, argv[2], NULL, 0) < 0;
        usleep(200);
    }
    printf("%ld %ld %ld\n", rounds, let_through, refused);
    return 0;
}
