/*
 * exec_race TRUE FALSE TRIES: runs a symlink that another process keeps pointing at either program.
 * It prints 1 as soon as FALSE has run, or 0 after TRIES. With 0 tries it does not give up.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static bool runs_false(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        execl("./one", "one", NULL);
        _exit(2);
    }
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 1;
}

int main(int argc, char **argv)
{
    (void)unlink("one");
    (void)unlink("other");
    if (argc != 4 || symlink(argv[1], "one") < 0 || symlink(argv[2], "other") < 0)
        return 2;
    pid_t swapper = fork();
    if (swapper < 0)
        return 1;
    if (swapper == 0)
        for (;;)
            (void)renameat2(AT_FDCWD, "one", AT_FDCWD, "other", RENAME_EXCHANGE);
    long tries = strtol(argv[3], NULL, 10);
    bool has_won = false;
    for (long done = 0; !has_won && (!tries || done < tries); done++)
        has_won = runs_false();
    (void)kill(swapper, SIGKILL);
    return printf("%d\n", has_won) < 0;
}
