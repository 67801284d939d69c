/* CMakeLists.txt reads the names to wrap from this file. */
#include "stress/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Counts are relaxed, so that they hide no race from ThreadSanitizer. */
static atomic_size_t held[N_RESOURCES];
static atomic_size_t heap_bytes;

static atomic_bool is_armed;
static atomic_bool shortage_lasts;
static atomic_llong n_good_calls;
static _Atomic resource failed_resource;
static const char *_Atomic failed_name;
static void (*_Atomic watcher)(void);

void system_fail(size_t n_good, bool lasts)
{
    failed_name = NULL;
    shortage_lasts = lasts;
    n_good_calls = (long long)n_good;
    is_armed = true;
}

void system_watch(void (*on_call)(void))
{
    watcher = on_call;
}

failed_call system_failure(void)
{
    const char *name = failed_name;
    return (failed_call){name, failed_resource};
}

void system_recover(void)
{
    is_armed = false;
}

holdings system_holdings(void)
{
    holdings now = {.heap_bytes = heap_bytes};
    for (size_t i = 0; i < N_RESOURCES; i++) {
        now.of[i] = held[i];
    }
    return now;
}

static bool fails(resource wanted, const char *name)
{
    void (*on_call)(void) = atomic_load_explicit(&watcher, memory_order_relaxed);
    if (on_call) {
        on_call();
    }
    if (!atomic_load_explicit(&is_armed, memory_order_relaxed)) {
        return false;
    }
    if (atomic_fetch_sub(&n_good_calls, 1) == 0) {
        failed_resource = wanted;
        failed_name = name + strlen("__wrap_");
    } else if (!shortage_lasts || !failed_name || (wanted == FILES) != (failed_resource == FILES)) {
        return false;
    }
    errno = wanted == FILES ? EIO : wanted == THREADS ? EAGAIN : ENOMEM;
    return true;
}

#define FAILS(wanted) fails(wanted, __func__)

static void add(atomic_size_t *total, size_t amount)
{
    atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
}

static void *gain_block(void *block)
{
    add(&held[HEAP], block != NULL);
    add(&heap_bytes, block ? malloc_usable_size(block) : 0);
    return block;
}

static void lose_block(void *block)
{
    add(&held[HEAP], -(size_t)(block != NULL));
    add(&heap_bytes, block ? -malloc_usable_size(block) : 0);
}

static int gain_descriptor(int fd)
{
    add(&held[FILES], fd >= 0);
    return fd;
}

static void *gain_stream(void *stream)
{
    add(&held[FILES], stream != NULL);
    return stream;
}

static int lose_file(int result)
{
    add(&held[FILES], -(size_t)1); /* which also shows one that is closed twice */
    return result;
}

static size_t whole_pages(size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (size + page - 1) / page * page;
}

/* The linker chooses these names. */
/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-internal-linkage,*-macro-parentheses) */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* ---- The heap ---- */

WRAP(void *, malloc, size_t size)
{
    return FAILS(HEAP) ? NULL : gain_block(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return FAILS(HEAP) ? NULL : gain_block(__real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (FAILS(HEAP)) {
        return NULL;
    }
    lose_block(block);
    void *moved = __real_realloc(block, size);
    gain_block(moved ? moved : block);
    return moved;
}

WRAP(int, posix_memalign, void **out, size_t alignment, size_t size)
{
    const int code = FAILS(HEAP) ? ENOMEM : __real_posix_memalign(out, alignment, size);
    gain_block(code == 0 ? *out : NULL);
    return code;
}

WRAP(char *, strdup, const char *text)
{
    return FAILS(HEAP) ? NULL : gain_block(__real_strdup(text));
}

WRAP(char *, strndup, const char *text, size_t size)
{
    return FAILS(HEAP) ? NULL : gain_block(__real_strndup(text, size));
}

WRAP(char *, realpath, const char *path, char *out)
{
    char *found = FAILS(HEAP) ? NULL : __real_realpath(path, out);
    return out ? found : gain_block(found);
}

__attribute__((format(printf, 2, 0))) static int print(char **out, const char *format,
                                                       va_list arguments)
{
    const int size = fails(HEAP, "__wrap_asprintf") ? -1 : vasprintf(out, format, arguments);
    gain_block(size < 0 ? NULL : *out);
    return size;
}

__attribute__((format(printf, 2, 3))) int __wrap_asprintf(char **out, const char *format, ...);
__attribute__((format(printf, 3, 4))) int __wrap___asprintf_chk(char **out, int level,
                                                                const char *format, ...);

WRAP(int, asprintf, char **out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int size = print(out, format, arguments);
    va_end(arguments);
    return size;
}

/* Its name under _FORTIFY_SOURCE, which some distributions' compilers set. */
WRAP(int, __asprintf_chk, char **out, int level, const char *format, ...)
{
    (void)level;
    va_list arguments;
    va_start(arguments, format);
    const int size = print(out, format, arguments);
    va_end(arguments);
    return size;
}

WRAP(void, free, void *block)
{
    lose_block(block);
    __real_free(block);
}

/* ---- Mappings and threads ---- */

WRAP(void *, mmap64, void *at, size_t size, int protection, int flags, int fd, off64_t offset)
{
    void *pages =
        FAILS(MAPPINGS) ? MAP_FAILED : __real_mmap64(at, size, protection, flags, fd, offset);
    add(&held[MAPPINGS], pages == MAP_FAILED || flags & MAP_FIXED ? 0 : whole_pages(size));
    return pages;
}

WRAP(int, munmap, void *pages, size_t size)
{
    add(&held[MAPPINGS], -whole_pages(size));
    return __real_munmap(pages, size);
}

WRAP(int, mprotect, void *pages, size_t size, int protection)
{
    return FAILS(MAPPINGS) ? -1 : __real_mprotect(pages, size, protection);
}

WRAP(int, madvise, void *pages, size_t size, int advice)
{
    return FAILS(MAPPINGS) ? -1 : __real_madvise(pages, size, advice);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
    const int code =
        FAILS(THREADS) ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
    add(&held[THREADS], code == 0);
    return code;
}

WRAP(int, pthread_join, pthread_t thread, void **result)
{
    add(&held[THREADS], -(size_t)1);
    return __real_pthread_join(thread, result);
}

/* ---- Files ---- */

WRAP(int, open64, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return FAILS(FILES) ? -1 : gain_descriptor(__real_open64(path, flags, mode));
}

WRAP(int, fcntl64, int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    const int number = va_arg(arguments, int);
    va_end(arguments);
    const int result = FAILS(FILES) ? -1 : __real_fcntl64(fd, command, number);
    return command == F_DUPFD_CLOEXEC ? gain_descriptor(result) : result;
}

WRAP(int, memfd_create, const char *name, unsigned flags)
{
    return FAILS(FILES) ? -1 : gain_descriptor(__real_memfd_create(name, flags));
}

/* Linux releases a descriptor even when close() fails. */
WRAP(int, close, int fd)
{
    const int result = lose_file(__real_close(fd));
    return FAILS(FILES) ? -1 : result;
}

WRAP(FILE *, fopen64, const char *path, const char *mode)
{
    return FAILS(FILES) ? NULL : gain_stream(__real_fopen64(path, mode));
}

/* The tests' own helpers use this one, and it never fails. */
WRAP(FILE *, fopen, const char *path, const char *mode)
{
    return gain_stream(__real_fopen(path, mode));
}

WRAP(char *, fgets, char *line, int size, FILE *file)
{
    return FAILS(FILES) ? NULL : __real_fgets(line, size, file);
}

WRAP(int, fclose, FILE *file)
{
    return lose_file(__real_fclose(file));
}

WRAP(DIR *, opendir, const char *path)
{
    return FAILS(FILES) ? NULL : gain_stream(__real_opendir(path));
}

WRAP(struct dirent64 *, readdir64, DIR *listing)
{
    return FAILS(FILES) ? NULL : __real_readdir64(listing);
}

WRAP(int, closedir, DIR *listing)
{
    return lose_file(__real_closedir(listing));
}

WRAP(ssize_t, pread64, int fd, void *out, size_t size, off64_t offset)
{
    return FAILS(FILES) ? -1 : __real_pread64(fd, out, size, offset);
}

WRAP(ssize_t, pwrite64, int fd, const void *data, size_t size, off64_t offset)
{
    return FAILS(FILES) ? -1 : __real_pwrite64(fd, data, size, offset);
}

WRAP(int, ftruncate64, int fd, off64_t size)
{
    return FAILS(FILES) ? -1 : __real_ftruncate64(fd, size);
}

/* Waiting for the storage would take most of a test's time. */
WRAP(int, fsync, int fd)
{
    (void)fd;
    return FAILS(FILES) ? -1 : 0;
}

WRAP(int, flock, int fd, int operation)
{
    return FAILS(FILES) ? -1 : __real_flock(fd, operation);
}

WRAP(int, fstat64, int fd, struct stat64 *info)
{
    return FAILS(FILES) ? -1 : __real_fstat64(fd, info);
}

WRAP(int, stat64, const char *path, struct stat64 *info)
{
    return FAILS(FILES) ? -1 : __real_stat64(path, info);
}

WRAP(int, access, const char *path, int mode)
{
    return FAILS(FILES) ? -1 : __real_access(path, mode);
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    return FAILS(FILES) ? -1 : __real_mkdir(path, mode);
}

WRAP(int, rename, const char *from, const char *to)
{
    return FAILS(FILES) ? -1 : __real_rename(from, to);
}

WRAP(int, remove, const char *path)
{
    return FAILS(FILES) ? -1 : __real_remove(path);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,*-internal-linkage,*-macro-parentheses) */
