#include "cli.h"

#include <stdlib.h>

/* The input is taken byte for byte, so that the ids can be compared with another tokenizer's. */
bool tokenize_command(const settings *s)
{
    junco_engine_options options = s->engine;
    options.flags |= JUNCO_ENGINE_TOKENIZER_ONLY;
    junco_error error;
    junco_engine *engine = NULL;
    text input = {0};
    junco_token *ids = NULL;
    size_t n_ids = 0;
    const bool ok = succeeded(junco_engine_open(&engine, s->model, &options, &error), &error) &&
                    read_bytes("-", JUNCO_MAX_TEXT_BYTES, NULL, &input) &&
                    succeeded(junco_engine_tokenize(engine, input.data, input.size,
                                                    s->plain ? 0 : JUNCO_TOKENIZE_SPECIAL, &ids,
                                                    &n_ids, &error),
                              &error);
    if (ok) {
        json_tokens(ids, n_ids);
        putchar('\n');
    }
    junco_free(ids);
    free_text(&input);
    junco_engine_close(engine);
    return ok;
}
