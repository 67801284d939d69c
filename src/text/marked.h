/* Text that remembers which of its bytes a user wrote. */
#ifndef JN_TEXT_MARKED_H
#define JN_TEXT_MARKED_H

#include <stddef.h>
#include <stdint.h>

/* A chat template mixes its own markers, such as <|im_end|>, with users' text. The tokenizer makes
 * a special token only from bytes that are all unmarked, so typed markers stay plain text. */
typedef struct jn_marked {
    const char *data;
    const uint8_t *plain; /* [size]: 1 where the byte is a user's, else 0; NULL if none is */
    size_t size;
} jn_marked;

#endif
