#pragma once

#include <bits/types.h>

#define O_RDONLY 0
#define O_RDWR 2
#define O_CREAT 0x40
#define O_EXCL 0x80
#define O_NOCTTY 0x100
#define O_TRUNC 0x200
#define O_NONBLOCK 0x800
#define O_CLOEXEC 0x80000
#if defined(__aarch64__)
#define O_DIRECT 0x10000
#else
#define O_DIRECT 0x4000
#endif
#define AT_FDCWD (-100)
#define F_DUPFD_CLOEXEC 1030
#define F_SETPIPE_SZ 1031
#define POSIX_FADV_WILLNEED 3
#define POSIX_FADV_DONTNEED 4

int fcntl(int, int, ...);
int open(const char *, int, ...);
int posix_fadvise(int, off_t, off_t, int);
