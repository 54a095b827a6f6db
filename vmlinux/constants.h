/* Kernel constants that no header exports, or none that a BPF program can include. */
#pragma once

#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define OPEN_FOR_EXEC 0x20 /* in f_flags */

#define ATTR_TIMES_SET (1 << 16)
#define ATTR_TOUCH (1 << 17)

#define MNT_NS_INTERNAL ((__u64)-EINVAL)
#define MQUEUE_MAGIC 0x19800202

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define CAP_OPT_NOAUDIT 0x2
#define PIDTYPE_PGID 2
#define PTRACE_MODE_NOAUDIT 0x04
#define LSM_PRLIMIT_WRITE 2
#define RLIMIT_CORE 4
#define SIGKILL 9

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define NETLINK_ROUTE 0
#define NETLINK_AUDIT 9
#define LOOPBACK_IFINDEX 1
