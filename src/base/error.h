/* Reporting a failure: a status for the program and a sentence for its user. */
#ifndef JN_BASE_ERROR_H
#define JN_BASE_ERROR_H

#include "junco.h"

/* Stores `status` and a message in `error`, which may be NULL. Control characters and invalid
 * UTF-8 in the result become \xNN, so text from a file can be quoted as it is. */
void jn_set_error(junco_error *error, junco_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies as much of a UTF-8 text as fits, in whole characters, with a NUL after it. */
void jn_copy_text(char *out, size_t capacity, const char *text);

/* Sets the error and yields `status`. A macro, so that analysers see that it is a failure. */
#define jn_fail(error, status, ...) (jn_set_error(error, status, __VA_ARGS__), (status))

/* `what` completes "out of memory for ...". */
#define jn_fail_memory(error, what)                                                                \
    jn_fail(error, JUNCO_ERR_MEMORY, "out of memory for %s; free some memory and try again", what)

/* Returns the status of `call` from the calling function unless it is JUNCO_OK. */
#define JN_TRY(call)                                                                               \
    do {                                                                                           \
        const junco_status tried_ = (call);                                                        \
        if (tried_ != JUNCO_OK) {                                                                  \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

#endif
