/* Made-up trees of small files, such as the kernel's. Each function returns whether it worked. */
#ifndef TESTS_SUPPORT_FOLDER_H
#define TESTS_SUPPORT_FOLDER_H

#include <stdbool.h>

/* Also makes the folders that lead to the file. */
bool folder_write(const char *root, const char *name, const char *text);
bool folder_remove(const char *root);

#endif
