/* A schema. A reply under it must never be stuck, and must be JSON if it ends. */
#include "fuzz/target.h"

#include "fuzz/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    jn_str route;
    char *schema = split_input(data, size, &route);
    jn_grammar grammar = {0};
    jn_bytes text = {0};
    junco_error error;
    if (jn_grammar_compile(&grammar, &(junco_reply_options){.schema = schema}, JN_SYNTAX_NONE,
                           &error) == JUNCO_OK &&
        walk(&grammar, route, &text)) {
        require_json((jn_str){text.items, text.count});
    }
    jn_grammar_free(&grammar);
    free(text.items);
    free(schema);
    return 0;
}
