/* bpfsbx-daemon. It runs as root, and `bpfsbx daemon` starts it with execve(2). */
#include "daemon/daemon.h"

int main(int argc, char **argv)
{
    struct error error = {"bpfsbx-daemon is internal; run 'bpfsbx daemon --config FILE'"};
    if ((argc == 3 || argc == 4) && *argv[2] == '/' &&
        daemon_run(argv[1], argv[2], argc == 4, &error) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}
