#pragma once

#define POLLIN 1

typedef unsigned nfds_t;

struct pollfd {
    int fd;
    short events;
    short revents;
};

int poll(struct pollfd *, nfds_t, int);
