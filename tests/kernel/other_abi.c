/* Prints what a 32-bit socket(AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK) gives. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
enum {
    I386_SOCKET = 359
};

static int call_socket(void)
{
    int result = I386_SOCKET;
    __asm__ volatile("int $0x80"
                     : "+a"(result)
                     : "b"(AF_NETLINK), "c"(SOCK_RAW), "d"(NETLINK_USERSOCK)
                     : "memory", "r8", "r9", "r10", "r11");
    return result;
}
#else
enum {
    LOAD_ADDRESS = 0x10000
};

/* On arm64 only a 32-bit program can make the call. If it cannot exit either, a signal tells. */
static const struct program {
    Elf32_Ehdr header;
    Elf32_Phdr segment;
    uint32_t code[11];
} program = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_EXEC,
               .e_machine = EM_ARM,
               .e_version = EV_CURRENT,
               .e_entry = LOAD_ADDRESS + offsetof(struct program, code),
               .e_phoff = offsetof(struct program, segment),
               .e_flags = EF_ARM_EABI_VER5,
               .e_ehsize = sizeof(Elf32_Ehdr),
               .e_phentsize = sizeof(Elf32_Phdr),
               .e_phnum = 1},
    .segment = {.p_type = PT_LOAD,
                .p_vaddr = LOAD_ADDRESS,
                .p_filesz = sizeof(struct program),
                .p_memsz = sizeof(struct program),
                .p_flags = PF_R | PF_X},
    .code =
        {
            0xe3a00000 | AF_NETLINK,       /* mov r0 */
            0xe3a01000 | SOCK_RAW,         /* mov r1 */
            0xe3a02000 | NETLINK_USERSOCK, /* mov r2 */
            0xe3007119,                    /* movw r7, socket */
            0xef000000,                    /* svc */
            0xe3700000 | ENOSYS,           /* cmn r0 */
            0x0a000002,                    /* beq to the udf */
            0xe3a07001,                    /* mov r7, exit */
            0xef000000,                    /* svc */
            0xe1200070,                    /* bkpt, which raises SIGTRAP */
            0xe7f000f0,                    /* udf, which raises SIGILL */
        },
};

static int call_socket(void)
{
    static const char path[] = "./32-bit";
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    if (write(fd, &program, sizeof(program)) < 0 || close(fd) < 0)
        exit(EXIT_FAILURE);
    if (fork() == 0) {
        execl(path, path, NULL);
        abort();
    }
    int status = 0;
    if (wait(&status) < 0 || unlink(path) < 0 || (!WIFEXITED(status) && WTERMSIG(status) != SIGILL))
        exit(EXIT_FAILURE);
    return WIFEXITED(status) ? (int8_t)WEXITSTATUS(status) : -ENOSYS;
}
#endif

int main(void)
{
    return printf("%d\n", call_socket()) < 0;
}
