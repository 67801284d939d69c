/* Read-only files and their mappings. */
#ifndef JN_PLATFORM_FILE_H
#define JN_PLATFORM_FILE_H

#include "junco.h"

/* An open regular file. A zeroed struct is closed. */
typedef struct jn_file {
    bool is_open;
    int fd;
    uint64_t size_bytes;
    char name[256]; /* for messages: the path, or the end of a long one */
} jn_file;

/* A zeroed struct maps nothing. */
typedef struct jn_mapping {
    const uint8_t *data;
    void *pages; /* `data` rounded down to a page */
    size_t pages_bytes;
} jn_mapping;

/* Both refuse, without blocking, anything but a regular file. The second duplicates `fd`, and
 * neither uses nor moves its position. */
junco_status jn_file_open(jn_file *file, const char *path, junco_error *error);
junco_status jn_file_open_fd(jn_file *file, int fd, junco_error *error);

/* Opens the same file again for jn_file_read_direct(), if the system allows that. */
bool jn_file_reopen_direct(jn_file *direct, const jn_file *file);

void jn_file_close(jn_file *file);

/* Describes `code`, the errno of a failure to write `path`. */
junco_status jn_file_fail_to_write(const char *path, int code, junco_error *error);

/* Reads exactly `size` bytes. Safe from any thread. */
junco_status jn_file_read(const jn_file *file, uint64_t offset, size_t size, void *out,
                          junco_error *error);

/* Reads at least `size` bytes, and at most `room`, past the page cache. `offset`, `room` and `out`
 * must be aligned to the storage's blocks. */
bool jn_file_read_direct(const jn_file *direct, uint64_t offset, size_t size, size_t room,
                         void *out);

/* Lets the page cache drop those bytes, unless they are mapped and in use. */
void jn_file_uncache(const jn_file *file, uint64_t offset, uint64_t size);

/* Starts fetching bytes that will be read soon. It is only a hint. */
void jn_file_will_read(const jn_file *file, uint64_t offset, size_t size);

/* Maps `size` bytes (at least one) from any `offset`; they must lie inside the file. */
junco_status jn_file_map(const jn_file *file, uint64_t offset, uint64_t size, jn_mapping *out,
                         junco_error *error);

/* Takes mapped bytes out of the process's resident memory until they are next touched. */
void jn_file_drop(const jn_mapping *mapping, const uint8_t *data, size_t size);

/* The same for the pages that lie wholly within them, which then must not be touched, and do not
 * come in with their neighbours. jn_file_unfence() undoes it for every page that they reach. */
void jn_file_fence(const jn_mapping *mapping, const uint8_t *data, size_t size);
bool jn_file_unfence(const jn_mapping *mapping, const uint8_t *data, size_t size);

void jn_file_unmap(jn_mapping *mapping);

#endif
