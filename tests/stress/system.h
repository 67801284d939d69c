/* Stands between a test program and the C library, through the linker's --wrap. It makes a chosen
 * call fail, and counts what the program holds. The library under test is the one that ships. */
#ifndef TESTS_STRESS_SYSTEM_H
#define TESTS_STRESS_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

typedef enum resource { HEAP, MAPPINGS, THREADS, FILES, N_RESOURCES } resource;

typedef struct failed_call {
    const char *name; /* NULL if none has failed */
    resource wanted;
} failed_call;

/* Lets `n_good` calls through and fails the next. If the shortage `lasts`, every later call fails
 * too: those on files after one on a file, and otherwise all the others. */
void system_fail(size_t n_good, bool lasts);

/* Until it is given NULL, runs `on_call` before each call that could fail, on that call's thread.
 */
void system_watch(void (*on_call)(void));

/* The first call that failed since system_fail(). */
failed_call system_failure(void);

/* Lets every call through again. */
void system_recover(void);

/* Blocks of the heap, bytes of mappings, threads not yet joined, and open files. */
typedef struct holdings {
    size_t of[N_RESOURCES];
    size_t heap_bytes;
} holdings;

holdings system_holdings(void);

#endif
