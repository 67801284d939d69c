/* Writing a conversation to a file. */
#include "chat/saved.h"

#include "base/error.h"
#include "chat/options.h"

#include <string.h>

_Static_assert(sizeof(jn_maker) == 96, "it is written as it lies in memory");

junco_status jn_maker_describe(jn_maker *out, const junco_engine *engine, bool has_media,
                               junco_error *error)
{
    *out = (jn_maker){.version = JN_VERSION};
    jn_copy_text(out->tier, sizeof out->tier, jn_runtime_tier(engine->runtime));
    const jn_gguf *mmproj = has_media ? jn_encoders_file(engine->encoders) : NULL;
    JN_TRY(mmproj ? jn_gguf_fingerprint(mmproj, out->mmproj, error) : JUNCO_OK);
    return jn_gguf_fingerprint(engine->bundle.gguf, out->model, error);
}

static void put_exhibit(jn_sealed_writer *w, const jn_exhibit *e)
{
    const jn_medium *m = &e->medium;
    const size_t n_floats = jn_medium_is_encoded(m) ? m->n_tokens * m->width : 0;
    jn_sealed_put_number(w, m->encoder);
    jn_sealed_put_number(w, e->at);
    jn_sealed_put_number(w, e->piece);
    jn_sealed_put_number(w, (uint64_t)-(int64_t)e->key);
    jn_sealed_put(w, e->source, sizeof e->source);
    if (m->encoder == JUNCO_ENCODER_VISION) {
        jn_sealed_put_number(w, m->picture.width);
        jn_sealed_put_number(w, m->picture.height);
        jn_sealed_put(w, m->picture.rgb, 3 * m->picture.width * m->picture.height);
    } else {
        jn_sealed_put_number(w, m->n_samples);
        jn_sealed_put(w, m->samples, m->n_samples * sizeof *m->samples);
    }
    jn_sealed_put_number(w, n_floats);
    jn_sealed_put(w, m->embeddings, n_floats * sizeof *m->embeddings);
}

static void put_turn(jn_sealed_writer *w, const jn_turn *turn)
{
    jn_sealed_put_number(w, turn->role);
    jn_sealed_put_text(w, turn->text.items, turn->text.count);
    jn_sealed_put_text(w, turn->thought.items, turn->thought.count);
    jn_sealed_put_number(w, turn->calls.count);
    for (size_t i = 0; i < turn->calls.count; i++) {
        const junco_tool_call *call = &turn->calls.items[i];
        jn_sealed_put_text(w, call->name, strlen(call->name));
        jn_sealed_put_text(w, call->arguments, strlen(call->arguments));
    }
}

static void put_history(jn_sealed_writer *w, const jn_history *h, size_t n_kept)
{
    jn_sealed_put_number(w, h->n_keys);
    jn_sealed_put_number(w, n_kept);
    jn_sealed_put_number(w, h->count);
    for (size_t turn = 0, first = 0; turn < h->count; turn++) {
        size_t end = first;
        while (end < h->n_exhibits && h->exhibits[end].turn == turn) {
            end++;
        }
        put_turn(w, &h->items[turn]);
        jn_sealed_put_number(w, end - first);
        for (; first < end; first++) {
            put_exhibit(w, &h->exhibits[first]);
        }
    }
}

static void put_state(jn_sealed_writer *w, const jn_sequence *sequence, const jn_snapshot *snapshot)
{
    const jn_mark mark = jn_sequence_mark(sequence, snapshot);
    jn_sealed_put_number(w, mark.length);
    jn_sealed_put_number(w, mark.reached);
    jn_stretch block;
    for (size_t i = 0; jn_sequence_block(sequence, snapshot, i, &block); i++) {
        jn_sealed_put(w, block.data, block.size_bytes);
    }
}

static void put_cache(jn_sealed_writer *w, jn_cache *cache)
{
    jn_sealed_put_number(w, cache->tokens.count);
    if (cache->tokens.count == 0) {
        return;
    }
    jn_sequence_settle(cache->sequence);
    const jn_state_shape shape = jn_sequence_shape(cache->sequence);
    jn_sealed_put(w, &shape, sizeof shape);
    jn_sealed_put(w, cache->tokens.items, cache->tokens.count * sizeof *cache->tokens.items);
    put_state(w, cache->sequence, NULL);
    const jn_snapshot *held[JN_MAX_CHECKPOINTS];
    const size_t n_held = jn_checkpoints_hold(&cache->checkpoints, held);
    jn_sealed_put_number(w, cache->checkpoints.anchor);
    jn_sealed_put_number(w, n_held);
    for (size_t i = 0; i < n_held; i++) {
        put_state(w, cache->sequence, held[i]);
    }
    jn_checkpoints_let_go(&cache->checkpoints);
}

junco_status junco_conversation_save(junco_conversation *conversation, const char *path,
                                     junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_REQUIRE(path, error);
    JN_TRY(jn_conversation_require_own(conversation, "saved", error));
    if (!*path) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the path is empty; name a file");
    }
    jn_maker maker;
    JN_TRY(jn_maker_describe(&maker, conversation->engine, conversation->history.n_exhibits > 0,
                             error));
    jn_sealed_writer w;
    jn_sealed_begin(&w, path, JN_SAVED_KIND);
    jn_sealed_put_number(&w, JN_SAVED_FORMAT);
    jn_sealed_put(&w, &maker, sizeof maker);
    put_history(&w, &conversation->history, conversation->n_kept);
    put_cache(&w, &conversation->cache);
    return jn_sealed_finish(&w, error);
}
