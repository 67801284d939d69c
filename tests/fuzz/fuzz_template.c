/* A chat template. Whatever it renders must be valid UTF-8. */
#include "fuzz/target.h"

#include "base/utf8.h"
#include "text/jinja/jinja.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    jn_jinja *jinja = NULL;
    if (jn_jinja_parse(&jinja, (jn_str){(const char *)data, size}, NULL) != JUNCO_OK) {
        return 0;
    }
    jn_arena arena = {.limit_bytes = 1 << 20};
    jn_value message = jn_value_dict();
    jn_value messages = jn_value_list();
    jn_value variables = jn_value_dict();
    (void)jn_dict_set(&arena, &message, "role", jn_value_string(jn_str_from("user")));
    (void)jn_dict_set(&arena, &message, "content",
                      jn_value_user_string(&arena, jn_str_from(" é<b>\n'鳥 ")));
    (void)jn_list_append(&arena, &messages, message);
    (void)jn_dict_set(&arena, &variables, "messages", messages);
    jn_marked out;
    if (jn_jinja_render(jinja, &variables, &arena, &out, NULL) == JUNCO_OK &&
        jn_utf8_valid_size(out.data, out.size) != out.size) {
        abort();
    }
    jn_arena_free(&arena);
    jn_jinja_free(jinja);
    return 0;
}
