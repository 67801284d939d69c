#include "generate/output.h"

#include <stdlib.h>

void jn_output_begin(jn_output *output, jn_section section)
{
    output->section = section;
    output->skip_space =
        section == JN_SECTION_OPENING && jn_tokenizer_describe(output->tokenizer)->add_space_prefix;
}

void jn_output_free(jn_output *output)
{
    jn_stops_free(&output->stops);
    free(output->thought.items);
    free(output->answer.items);
    free(output->bytes.items);
    free(output->characters.items);
}

/* Takes the thought's header off the front of `text`. If the model writes something else, what has
 * been taken so far belongs to the thought after all. */
static bool skip_header(jn_output *output, jn_str *text)
{
    const jn_str header = output->markers->thought_header;
    for (; output->n_header_left > 0 && text->size > 0; output->n_header_left--) {
        const size_t n_taken = header.size - output->n_header_left;
        if (text->data[0] != header.data[n_taken]) {
            output->n_header_left = 0;
            output->skip_newlines = n_taken == 0;
            return jn_bytes_append(&output->thought, header.data, n_taken);
        }
        *text = (jn_str){text->data + 1, text->size - 1};
    }
    return true;
}

static bool release_newlines(jn_output *output)
{
    bool ok = true;
    for (; ok && output->n_held_newlines > 0; output->n_held_newlines--) {
        ok = jn_stops_push(&output->stops, (jn_str){"\n", 1}, &output->answer);
    }
    return ok;
}

static bool add_to_answer(jn_output *output, jn_str text)
{
    size_t size = text.size;
    while (output->holds_newlines && size > 0 && text.data[size - 1] == '\n') {
        size--;
    }
    const bool ok =
        size == 0 || (release_newlines(output) &&
                      jn_stops_push(&output->stops, (jn_str){text.data, size}, &output->answer));
    output->n_held_newlines += text.size - size;
    return ok;
}

/* Moves `characters` to the current section. */
static bool deliver(jn_output *output)
{
    jn_str text = {output->characters.items, output->characters.count};
    output->characters.count = 0;
    if (!skip_header(output, &text)) {
        return false;
    }
    while (text.size && ((output->skip_space && text.data[0] == ' ') ||
                         (output->skip_newlines && text.data[0] == '\n'))) {
        text = (jn_str){text.data + 1, text.size - 1};
        output->skip_space = false;
    }
    if (text.size == 0) {
        return true;
    }
    output->skip_space = output->skip_newlines = false;
    if (output->section == JN_SECTION_THOUGHT) {
        return jn_bytes_append(&output->thought, text.data, text.size);
    }
    if (strspn(text.data, " \n") != text.size) {
        output->section = JN_SECTION_ANSWER;
    }
    return add_to_answer(output, text);
}

static bool end_section(jn_output *output)
{
    return jn_utf8_stream_flush(&output->utf8, &output->characters) && deliver(output);
}

static bool enter(jn_output *output, jn_section section)
{
    const bool ended = end_section(output);
    output->section = section;
    output->skip_newlines = true;
    output->n_header_left =
        section == JN_SECTION_THOUGHT ? output->markers->thought_header.size : 0;
    return ended;
}

bool jn_output_push(jn_output *output, junco_token token)
{
    if (token == output->markers->think_open && output->section == JN_SECTION_OPENING) {
        return enter(output, JN_SECTION_THOUGHT);
    }
    if (token == output->markers->think_close && output->section == JN_SECTION_THOUGHT) {
        return enter(output, JN_SECTION_ANSWER);
    }
    if (jn_tokenizer_kind(output->tokenizer, token) == JN_TOKEN_CONTROL) {
        return true;
    }
    jn_bytes *bytes = &output->bytes;
    bytes->count = 0;
    return jn_tokenizer_decode(output->tokenizer, token, bytes) &&
           jn_utf8_stream_push(&output->utf8, (jn_str){bytes->items, bytes->count},
                               &output->characters) &&
           deliver(output);
}

bool jn_output_flush(jn_output *output)
{
    return end_section(output) && release_newlines(output) &&
           jn_stops_flush(&output->stops, &output->answer);
}

bool jn_output_end_for_call(jn_output *output)
{
    const bool entered = enter(output, JN_SECTION_ANSWER);
    output->n_held_newlines = 0;
    return entered && jn_output_flush(output);
}
