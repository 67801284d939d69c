/* Small files in which an engine notes things for its next start. All may be deleted at any time.
 */
#ifndef JN_PLATFORM_NOTE_H
#define JN_PLATFORM_NOTE_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed struct is closed, reads as missing, and ignores writes. */
typedef struct jn_note {
    bool is_open;
    int fd;
} jn_note;

/* Makes the folder and those above it, and returns whether it is there. */
bool jn_folder_make(const char *path);

/* Makes an empty one if there is none. After a failure it is closed. */
jn_note jn_note_open(const char *folder, const char *name);
void jn_note_close(jn_note *note);

/* False if another opening of it, in any process, has the lock. Closing it or dying lets go. */
bool jn_note_lock(const jn_note *note);

/* A note holds one record, with a checksum. If that is missing or wrong, `record` is zeroed. */
void jn_note_read(const jn_note *note, void *record, size_t size);
void jn_note_write(const jn_note *note, const void *record, size_t size);

#endif
