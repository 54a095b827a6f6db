/* Prints what a 32-bit socket(AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK) gives, on x86-64. */
#include <linux/netlink.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    I386_SOCKET = 359
};

int main(void)
{
#if defined(__x86_64__)
    int result = I386_SOCKET;
    __asm__ volatile("int $0x80"
                     : "+a"(result)
                     : "b"(AF_NETLINK), "c"(SOCK_RAW), "d"(NETLINK_USERSOCK)
                     : "memory", "r8", "r9", "r10", "r11");
    return printf("%d\n", result) < 0;
#else
    return 1;
#endif
}
