#pragma once

#include <bits/types.h>
#include <stdarg.h>

typedef struct __sFILE FILE;

extern FILE *stdin;
extern FILE *stdout;
extern FILE *stderr;

__attribute__((format(printf, 2, 3))) int asprintf(char **, const char *, ...);
int fclose(FILE *);
int ferror(FILE *);
int fflush(FILE *);
char *fgets(char *, int, FILE *);
int fileno(FILE *);
FILE *fopen(const char *, const char *);
int fprintf(FILE *, const char *, ...);
int fputc(int, FILE *);
int fputs(const char *, FILE *);
size_t fwrite(const void *, size_t, size_t, FILE *);
ssize_t getline(char **, size_t *, FILE *);
FILE *open_memstream(char **, size_t *);
int printf(const char *, ...);
int putc(int, FILE *);
int putchar(int);
int puts(const char *);
int remove(const char *);
int rename(const char *, const char *);
int snprintf(char *, size_t, const char *, ...);
int vsnprintf(char *, size_t, const char *, va_list);
