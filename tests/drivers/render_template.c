/* Renders the template on stdin, with no variables, to stdout. */
#include "text/jinja/jinja.h"

#include <stdio.h>

int main(void)
{
    static char source[1 << 20];
    const size_t size = fread(source, 1, sizeof source, stdin);
    const jn_value variables = jn_value_dict();
    jn_jinja *jinja = NULL;
    jn_arena arena = {0};
    jn_marked out;
    junco_error error;
    const bool ok = jn_jinja_parse(&jinja, (jn_str){source, size}, &error) == JUNCO_OK &&
                    jn_jinja_render(jinja, &variables, &arena, &out, &error) == JUNCO_OK;
    if (ok) {
        fwrite(out.data, 1, out.size, stdout);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    jn_arena_free(&arena);
    jn_jinja_free(jinja);
    return !ok;
}
