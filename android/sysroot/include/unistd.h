#pragma once

#include <bits/types.h>

#define STDIN_FILENO 0
#define STDOUT_FILENO 1
#define STDERR_FILENO 2
#define F_OK 0
#define _SC_PAGESIZE 39

int access(const char *, int);
int close(int);
int dup(int);
int fsync(int);
pid_t gettid(void);
int isatty(int);
ssize_t pread(int, void *, size_t, off_t);
ssize_t pwrite(int, const void *, size_t, off_t);
ssize_t read(int, void *, size_t);
long sysconf(int);
