/* A message as its caller builds it. */
#ifndef JN_CHAT_MESSAGE_H
#define JN_CHAT_MESSAGE_H

#include "base/array.h"
#include "generate/calls.h"
#include "media/image.h"

/* An image or a clip, as it was given. Only a clip changes, and only by growing. */
typedef struct jn_attachment {
    uint64_t id;      /* unique in the process */
    size_t at;        /* the bytes of text before it */
    uint32_t encoder; /* a JUNCO_ENCODER_* value */
    jn_picture picture;
    size_t max_tokens;
    float *samples; /* of one channel */
    size_t n_samples;
    size_t capacity;
    uint32_t sample_rate;
} jn_attachment;

struct junco_message {
    junco_role role;
    jn_bytes thought;
    jn_calls calls;
    jn_bytes text;
    jn_attachment *attachments;
    size_t n_attachments;
    size_t capacity;
};

/* Appends checked text to that of a message. */
junco_status jn_text_append(jn_bytes *to, const char *text, size_t size, junco_error *error);

/* The clip that the message ends in, or NULL. */
jn_attachment *jn_message_open_clip(const junco_message *message);

#endif
