#pragma once

#include <bits/types.h>
#include <time.h>

#define S_ISFIFO(mode) (((mode) & 0xF000) == 0x1000)
#define S_ISDIR(mode) (((mode) & 0xF000) == 0x4000)
#define S_ISREG(mode) (((mode) & 0xF000) == 0x8000)
#define S_ISSOCK(mode) (((mode) & 0xF000) == 0xC000)

struct stat {
    dev_t st_dev;
    ino_t st_ino;
#if defined(__aarch64__)
    mode_t st_mode;
    char __before_size[28];
    off_t st_size;
    char __after_size[32];
    struct timespec st_mtim;
    char __after_mtim[24];
#else
    char __before_mode[8];
    mode_t st_mode;
    char __before_size[20];
    off_t st_size;
    char __after_size[32];
    struct timespec st_mtim;
    char __after_mtim[40];
#endif
};

int fstat(int, struct stat *);
int mkdir(const char *, mode_t);
int stat(const char *, struct stat *);
int utimensat(int, const char *, const struct timespec[2], int);
