#include "platform/memory.h"

#include "base/error.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* AddressSanitizer guards only what comes from the heap. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PAGES_FROM_HEAP
#endif
#endif

bool jn_pages_reserve(jn_pages *pages, size_t count, size_t item_size)
{
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size)) {
        return false;
    }
    if (size <= pages->size_bytes) {
        return true;
    }
#ifdef PAGES_FROM_HEAP
    void *data = NULL;
    if (posix_memalign(&data, 64, size) != 0) {
        return false;
    }
    memset(data, 0, size);
#else
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        return false;
    }
#endif
    jn_pages_free(pages);
    *pages = (jn_pages){data, size, NULL};
    return true;
}

void jn_pages_free(jn_pages *pages)
{
    if (pages->lender) {
        pages->lender->take_back(pages->lender);
    } else if (pages->data) {
#ifdef PAGES_FROM_HEAP
        free(pages->data);
#else
        munmap(pages->data, pages->size_bytes);
#endif
    }
    *pages = (jn_pages){0};
}

void jn_pages_expect_dense(const jn_pages *pages)
{
    (void)madvise(pages->data, pages->size_bytes, MADV_HUGEPAGE);
}

size_t jn_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

void jn_memory_trim(void)
{
#if defined(__GLIBC__)
    (void)malloc_trim(0);
#elif defined(__ANDROID__) && __ANDROID_API__ >= 28 /* Termux compiles for 24 */
    (void)mallopt(M_PURGE, 0);
#endif
}

static void add_field(const char *line, const char *name, uint64_t *bytes)
{
    const size_t size = strlen(name);
    if (strncmp(line, name, size) == 0) {
        *bytes += strtoull(line + size, NULL, 10) * 1024;
    }
}

junco_status jn_memory_read(junco_memory_usage *usage, junco_error *error)
{
    *usage = (junco_memory_usage){0};
    FILE *file = fopen("/proc/self/status", "re");
    if (!file) {
        return jn_fail(error, JUNCO_ERR_IO,
                       "cannot open /proc/self/status; memory figures need /proc to be mounted");
    }
    char line[128];
    for (errno = 0; fgets(line, sizeof line, file); errno = 0) {
        add_field(line, "VmRSS:", &usage->rss_bytes);
        add_field(line, "VmHWM:", &usage->peak_rss_bytes);
        add_field(line, "RssAnon:", &usage->anon_bytes);
        add_field(line, "RssShmem:", &usage->anon_bytes);
    }
    const int code = errno;
    (void)fclose(file);
    return code == 0 ? JUNCO_OK
                     : jn_fail(error, JUNCO_ERR_IO,
                               "cannot read /proc/self/status (errno %d); try again", code);
}
