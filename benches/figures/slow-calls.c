// Preloaded into bindfs, this makes each of its calls that changes a file take 2 ms, as a round
// trip to an NFS server does.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

#define SLOW(name)                                                   \
    long name##_slowly(long a, long b, long c, long d) __asm__(#name); \
    long name##_slowly(long a, long b, long c, long d) {             \
        long (*real)(long, long, long, long) = dlsym(RTLD_NEXT, #name); \
        usleep(2000);                                                \
        return real(a, b, c, d);                                     \
    }

SLOW(lchown)
SLOW(chmod)
SLOW(utimensat)
SLOW(mkdir)
SLOW(rename)
SLOW(open64)
SLOW(pwrite64)
