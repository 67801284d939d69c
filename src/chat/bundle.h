/* Everything that comes out of a model file: its weights, tokenizer and chat template. */
#ifndef JN_CHAT_BUNDLE_H
#define JN_CHAT_BUNDLE_H

#include "formats/litertlm.h"
#include "generate/grammar/words.h"
#include "generate/markers.h"
#include "runtime/model_info.h"
#include "text/jinja/jinja.h"

typedef struct jn_bundle {
    jn_gguf *gguf;
    jn_litertlm *litertlm; /* in its place; then only `info` and its strings are filled */
    jn_model *model;
    jn_tokenizer *tokenizer;
    jn_markers markers;
    jn_jinja *chat_template;      /* NULL if there is none that works */
    junco_error template_problem; /* and then why */
    bool has_thinking_switch;
    jn_syntax call_syntax;
    junco_model_info info;
    jn_bytes name, architecture, backends, npu_target;
} jn_bundle;

junco_status jn_gguf_open_source(jn_gguf **out, jn_source from, junco_error *error);

/* Opens a file of either format into a zeroed struct, which must be freed even after a failure. */
junco_status jn_bundle_open(jn_bundle *bundle, jn_source from, junco_error *error);

/* Fills the rest. After a failure `info` still has what could be found out. */
junco_status jn_bundle_load(jn_bundle *bundle, bool with_model, junco_error *error);
void jn_bundle_free(jn_bundle *bundle);

/* Appends `text` with U+FFFD for each NUL and invalid sequence. False if memory runs out. */
bool jn_append_printable(jn_bytes *out, jn_str text);

#endif
