/* Tools, and a call of one in each syntax. It must never be stuck, and must give JSON if it ends.
 */
#include "fuzz/target.h"

#include "fuzz/walk.h"
#include "generate/grammar/arguments.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    jn_str route;
    char *tools = split_input(data, size, &route);
    const junco_reply_options options = {
        .tools = tools, .tool_choice = JUNCO_TOOLS_REQUIRED, .flags = JUNCO_REPLY_ONE_TOOL_CALL};
    for (jn_syntax syntax = JN_SYNTAX_JSON; syntax <= JN_SYNTAX_GEMMA; syntax++) {
        jn_grammar grammar = {0};
        jn_bytes text = {0};
        jn_calls calls = {0};
        junco_error error;
        if (jn_grammar_compile(&grammar, &options, syntax, &error) == JUNCO_OK &&
            walk(&grammar, route, &text)) {
            const char *first = memchr(text.items, JN_SIGN_CALL, text.count);
            const char *last = memchr(text.items, JN_SIGN_CALLED, text.count);
            if (!first || !last ||
                !jn_call_convert(&grammar, (jn_str){first, (size_t)(last + 1 - first)}, &calls)) {
                abort();
            }
            require_json(jn_str_from(calls.items[0].arguments));
        }
        jn_calls_free(&calls);
        jn_grammar_free(&grammar);
        free(text.items);
    }
    free(tools);
    return 0;
}
