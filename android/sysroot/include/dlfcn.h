#pragma once

#define RTLD_LOCAL 0
#define RTLD_NOW 2
#define RTLD_NODELETE 0x1000

int dlclose(void *);
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
