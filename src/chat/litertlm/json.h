/* Messages as LiteRT-LM takes and gives them. Each function returns false if memory runs out. */
#ifndef JN_CHAT_LITERTLM_JSON_H
#define JN_CHAT_LITERTLM_JSON_H

#include "base/str.h"
#include "chat/message.h"

/* Appends {"role": ..., "content": [...]}. */
bool jn_lm_write_message(jn_bytes *out, const junco_message *message);

/* Appends what a chunk of a reply adds to the answer and to the thought. */
bool jn_lm_read_chunk(const char *json, jn_bytes *answer, jn_bytes *thought);

/* ---- media.c ---- */

/* Appends a PNG or a WAV file, in base64. */
bool jn_lm_write_medium(jn_bytes *out, const jn_attachment *medium);

#endif
