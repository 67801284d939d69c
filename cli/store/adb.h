/* Running adb. No shell on this machine sees its arguments. */
#ifndef CLI_STORE_ADB_H
#define CLI_STORE_ADB_H

#include "store/store.h"

typedef struct phone {
    const char *serial; /* NULL leaves the choice to adb */
    char answer[512];   /* the start of what the last command printed */
} phone;

/* Runs `script` in the phone's shell, with each $1 to $9 in it replaced by that one of `words`,
 * quoted. It fails if adb or the script does. */
bool adb_shell(phone *p, const char *script, const char *const *words);

/* Shows adb's own progress on stderr. `from` must be absolute, so as not to look like an option. */
bool adb_push(phone *p, const char *from, const char *to);

#endif
