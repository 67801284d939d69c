/* The tokenizer that a GGUF file describes. It is immutable, so threads may share it. */
#ifndef JN_TEXT_TOKENIZER_H
#define JN_TEXT_TOKENIZER_H

#include "base/array.h"
#include "formats/gguf.h"
#include "text/marked.h"

typedef struct jn_tokenizer jn_tokenizer;

enum {
    JN_NO_TOKEN = -1,
    JN_MAX_TOKEN_BYTES = 4096,
    JN_ENCODING_BYTES_PER_BYTE = 40, /* the most that a text takes while it is merged */
};

typedef enum jn_token_kind {
    JN_TOKEN_NORMAL = 1,
    JN_TOKEN_UNKNOWN = 2,
    JN_TOKEN_CONTROL = 3,
    JN_TOKEN_USER_DEFINED = 4,
    JN_TOKEN_UNUSED = 5,
    JN_TOKEN_BYTE = 6,
    /* Not one of GGUF's types: an added token that is no marker, such as a run of spaces. Anyone's
     * text makes it wherever it is spelt out, and merges may make it too. */
    JN_TOKEN_PHRASE = 7,
} jn_token_kind;

typedef struct jn_tokenizer_info {
    size_t n_tokens;
    size_t index_bytes;        /* the memory that it takes */
    junco_token bos, eos, eot; /* JN_NO_TOKEN where the file has none */
    bool add_bos;              /* a prompt without a template starts with `bos` */
    bool add_space_prefix;     /* encoding puts a space before the text */
} jn_tokenizer_info;

/* `gguf` must outlive the tokenizer. */
junco_status jn_tokenizer_create(jn_tokenizer **out, const jn_gguf *gguf, junco_error *error);
void jn_tokenizer_destroy(jn_tokenizer *tokenizer);
const jn_tokenizer_info *jn_tokenizer_describe(const jn_tokenizer *tokenizer);

/* Appends the ids of `text` to `out`, with no BOS. With `parse_special`, unmarked bytes that spell
 * a special token become that token. Invalid UTF-8 is encoded byte by byte. */
junco_status jn_tokenizer_encode(const jn_tokenizer *tokenizer, jn_marked text, bool parse_special,
                                 jn_tokens *out, junco_error *error);

/* Appends the bytes that `token` stands for, which may end inside a character: the spelling of a
 * special token, and nothing for an unused or out-of-range one. False if memory runs out. */
bool jn_tokenizer_decode(const jn_tokenizer *tokenizer, junco_token token, jn_bytes *out);

/* Likewise into `out`, which has room for JN_MAX_TOKEN_BYTES. Returns their number. */
size_t jn_tokenizer_bytes(const jn_tokenizer *tokenizer, junco_token token, char *out);

/* JN_TOKEN_UNUSED for an id out of range. */
jn_token_kind jn_tokenizer_kind(const jn_tokenizer *tokenizer, junco_token token);

/* How the file spells `token`, which must be in range. */
jn_str jn_tokenizer_spelling(const jn_tokenizer *tokenizer, junco_token token);

/* The token stored under exactly this spelling, or JN_NO_TOKEN. */
junco_token jn_tokenizer_find(const jn_tokenizer *tokenizer, jn_str spelling);

#endif
