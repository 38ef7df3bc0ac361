// usage: old-kernel ENOSYS|EPERM PROGRAM [ARG...]
//
// Runs PROGRAM under a seccomp filter that refuses whatever is newer than Linux 4.18. ENOSYS is
// an old kernel's answer to a new system call, and EPERM is an old seccomp profile's.
// Needs root: with no_new_privs instead, PROGRAM would not behave as it does in a container.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Every call since 4.18 has a number from here on, the same on amd64 and arm64.
#define FIRST_NEW_CALL 424

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE_IF(call, argument, test, value, error) \
    LOAD(nr),                                         \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),  \
    LOAD(args[argument]),                             \
    BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1),    \
    REFUSE(error)

int main(int argc, char **argv) {
    if (argc < 3 || (strcmp(argv[1], "ENOSYS") != 0 && strcmp(argv[1], "EPERM") != 0)) {
        fputs("usage: old-kernel ENOSYS|EPERM PROGRAM [ARG...]\n", stderr);
        return 125;
    }
    int no_call = strcmp(argv[1], "ENOSYS") == 0 ? ENOSYS : EPERM;
    // An old kernel has the call, and does not know the flag.
    int no_flag = no_call == ENOSYS ? EINVAL : EPERM;

    struct sock_filter rules[] = {
        // STATX_MNT_ID and later. An old kernel leaves them out of its answer, which a filter
        // cannot imitate.
        REFUSE_IF(SYS_statx, 3, BPF_JSET, ~0xfffu, no_call),
        REFUSE_IF(SYS_getrandom, 2, BPF_JSET, 0x4, no_flag),                // GRND_INSECURE
        REFUSE_IF(SYS_clone, 0, BPF_JSET, 0x1000, no_flag),                 // CLONE_PIDFD
        REFUSE_IF(SYS_waitid, 0, BPF_JEQ, 3, no_flag),                      // P_PIDFD
        REFUSE_IF(SYS_prctl, 0, BPF_JGE, 54, no_flag),  // from PR_PAC_RESET_KEYS on
        REFUSE_IF(SYS_madvise, 2, BPF_JGE, 20, no_flag), // from MADV_COLD on
        LOAD(nr),
        // The tests' own glibc programs cannot start a thread if this gives EPERM. musl never
        // calls it.
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
        REFUSE(ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_NEW_CALL, 0, 1),
        REFUSE(no_call),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        perror("old-kernel: cannot install the filter");
        return 125;
    }
    if (syscall(SYS_faccessat2, -1, "/", F_OK, 0) != -1 || errno != no_call) {
        fputs("old-kernel: the filter has no effect\n", stderr);
        return 125;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 125;
}
