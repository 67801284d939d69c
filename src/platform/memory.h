/* Large buffers, and this process's memory as the kernel counts it. */
#ifndef JN_PLATFORM_MEMORY_H
#define JN_PLATFORM_MEMORY_H

#include "junco.h"

/* Zeroed pages, which take memory only once they are touched. A zeroed struct holds none. */
typedef struct jn_pages {
    void *data;
    size_t size_bytes;
    struct jn_lender *lender; /* NULL unless a device or the system has shared them */
} jn_pages;

/* The start of whatever stands behind one block of shared pages. */
typedef struct jn_lender {
    void (*take_back)(struct jn_lender *lender);
    void *hardware_buffer; /* the AHardwareBuffer that they are, or NULL */
} jn_lender;

/* Replaces what `pages` holds, unless it is large enough already or memory runs out (false). */
bool jn_pages_reserve(jn_pages *pages, size_t count, size_t item_size);
void jn_pages_free(jn_pages *pages);

/* Says that all of the pages will be touched, so that the kernel may use large ones. */
void jn_pages_expect_dense(const jn_pages *pages);

size_t jn_page_bytes(void);

/* Makes the C library give back what it keeps of freed blocks. */
void jn_memory_trim(void);

/* What this process could take, or UINT64_MAX if the system does not say. `root`, which is "" but
 * in tests, goes before the paths of /proc and /sys. */
uint64_t jn_memory_available(const char *root);

/* Fills every field but peak_anon_bytes, for which the kernel keeps no figure. */
junco_status jn_memory_read(junco_memory_usage *usage, junco_error *error);

#endif
