/* Everything that comes out of a model file: its weights, tokenizer and chat template. */
#ifndef JN_CHAT_BUNDLE_H
#define JN_CHAT_BUNDLE_H

#include "generate/markers.h"
#include "runtime/model_info.h"
#include "text/jinja/jinja.h"

typedef struct jn_bundle {
    jn_gguf *gguf;
    jn_model *model;
    jn_tokenizer *tokenizer;
    jn_markers markers;
    jn_jinja *chat_template;      /* NULL if there is none that works */
    junco_error template_problem; /* and then why */
    bool has_thinking_switch;
    junco_model_info info;
    jn_bytes name, architecture;
} jn_bundle;

/* Fills a struct that is zeroed but for `gguf`, and must be freed even after a failure. `info` then
 * still has what could be found out. */
junco_status jn_bundle_load(jn_bundle *bundle, bool with_model, junco_error *error);
void jn_bundle_free(jn_bundle *bundle);

/* Appends `text` with U+FFFD for each NUL and invalid sequence. False if memory runs out. */
bool jn_append_printable(jn_bytes *out, jn_str text);

#endif
