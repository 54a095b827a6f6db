#include "sandbox/ask/terminals.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"

struct shared_terminals shared_terminals_find(void)
{
    struct shared_terminals found = {0};
    AUTO_CLOSE int controlling = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    for (int fd = 0; fd <= STDIO_COUNT; fd++)
        (void)ioctl(fd < STDIO_COUNT ? fd : controlling, TIOCGDEV, &found.devices[fd]);
    return found;
}

bool shared_terminals_have(const struct shared_terminals *terminals, unsigned long device)
{
    for (int fd = 0; device && fd <= STDIO_COUNT; fd++)
        if (terminals->devices[fd] == device)
            return true;
    return false;
}
