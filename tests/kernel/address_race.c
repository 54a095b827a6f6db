/* Sends datagrams while a thread swaps the address between ./a, its own socket, and ./b. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "a"};

static void *swap(void *unused)
{
    for (volatile char *name = address.sun_path;; *name = *name == 'a' ? 'b' : 'a')
        (void)usleep(20);
    return unused;
}

int main(int argc, char **argv)
{
    int own = socket(AF_UNIX, SOCK_DGRAM, 0);
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    pthread_t thread;
    (void)unlink("a");
    if (argc != 2 || bind(own, (void *)&address, sizeof(address)) < 0 ||
        pthread_create(&thread, NULL, swap, NULL) != 0)
        return 1;
    long received = 0;
    for (long tries = strtol(argv[1], NULL, 10); tries > 0; tries--) {
        char byte = 0;
        (void)sendto(sender, &byte, 1, 0, (void *)&address, sizeof(address));
        received += recv(own, &byte, 1, MSG_DONTWAIT) == 1;
    }
    return printf("%ld\n", received) < 0;
}
