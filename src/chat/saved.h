/* What the writer and the reader of saved conversations share. docs/conversations.md has the
 * format. */
#ifndef JN_CHAT_SAVED_H
#define JN_CHAT_SAVED_H

#include "chat/conversation.h"
#include "formats/sealed.h"

enum { JN_SAVED_FORMAT = 1 };

#define JN_SAVED_KIND ((jn_sealed_kind){"JUNCOCHT", "a saved conversation"})

/* All that the bits of a cache and of embeddings depend on, as the file holds it. */
typedef struct jn_maker {
    char version[16]; /* junco's; both texts are filled up with NULs */
    char tier[16];
    uint64_t model[4];
    uint64_t mmproj[4]; /* zeros if there are no media */
} jn_maker;

junco_status jn_maker_describe(jn_maker *out, const junco_engine *engine, bool has_media,
                               junco_error *error);

#endif
