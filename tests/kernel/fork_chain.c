/*
 * fork_chain COUNT: leaves COUNT processes that each fork and exit in a loop, so that no pid lasts.
 * One that nothing kills prints a line after ten seconds, and ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    SECONDS = 10
};

int main(int count, char **arguments)
{
    time_t end = time(NULL) + SECONDS;
    for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
        if (fork() != 0)
            continue;
        while (time(NULL) < end) {
            (void)setsid();
            if (fork() > 0)
                _exit(0);
        }
        return puts("survived") < 0;
    }
    return 0;
}
