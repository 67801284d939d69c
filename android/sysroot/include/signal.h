#pragma once

#define SIGINT 2
#define SIGILL 4
#define SIGTRAP 5
#define SIGBUS 7
#define SIGFPE 8
#define SIGSEGV 11
#define SIGPIPE 13
#define SIGPROF 27
#define SIGSYS 31
#define SIG_IGN ((sighandler_t)1)
#define SIG_SETMASK 2
#define SA_RESTART 0x10000000
#define SA_RESETHAND 0x80000000

typedef int sig_atomic_t;
typedef void (*sighandler_t)(int);

#if defined(__aarch64__)
typedef struct {
    unsigned long __opaque;
} sigset_t;
#else
typedef unsigned long sigset_t;
#endif

struct sigaction {
    int sa_flags;
    sighandler_t sa_handler;
    sigset_t sa_mask;
    void (*sa_restorer)(void);
};

int pthread_sigmask(int, const sigset_t *, sigset_t *);
int sigaction(int, const struct sigaction *, struct sigaction *);
int sigdelset(sigset_t *, int);
int sigfillset(sigset_t *);
sighandler_t signal(int, sighandler_t);
