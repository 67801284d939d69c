/* The kernel's one-line files. */
#ifndef JN_PLATFORM_SYSFS_H
#define JN_PLATFORM_SYSFS_H

#include <stdbool.h>

enum { JN_SYSFS_LINE_BYTES = 64 };

/* Reads the start of a file's first line, less its newline. If there is none (false), it is "". */
bool jn_sysfs_line(const char *folder, const char *name, char line[JN_SYSFS_LINE_BYTES]);

/* Reads the first two numbers of that line; one that is missing is 0. */
bool jn_sysfs_numbers(const char *folder, const char *name, unsigned long long numbers[2]);

#endif
