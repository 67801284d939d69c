/* Reading a saved conversation. Its checksum is no defence against a forger, so every number is
 * checked. */
#include "chat/saved.h"

#include "base/error.h"
#include "base/sizes.h"
#include "chat/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SIDE = JUNCO_MAX_IMAGE_TOKENS * JN_TOKEN_PATCHES * JN_PATCH_SIDE };

typedef struct restoring {
    jn_sealed_reader file;
    junco_conversation *conversation;
    jn_maker maker;
    jn_history history;
    size_t n_kept;
    junco_error refusal; /* why what the model made is left out, or "" */
} restoring;

static bool is_refused(const restoring *r)
{
    return r->refusal.status != JUNCO_OK;
}

static void compare_makers(restoring *r, bool has_media)
{
    const jn_maker *theirs = &r->maker;
    jn_maker ours;
    if (!jn_sealed_is_good(&r->file) || jn_maker_describe(&ours, r->conversation->engine, has_media,
                                                          &r->file.failure) != JUNCO_OK) {
        return;
    }
    const char *other = memcmp(ours.model, theirs->model, sizeof ours.model) != 0 ? "another model"
                        : has_media && memcmp(ours.mmproj, theirs->mmproj, sizeof ours.mmproj) != 0
                            ? "another mmproj file"
                        : memcmp(ours.version, theirs->version, sizeof ours.version) != 0
                            ? "another version of junco"
                        : memcmp(ours.tier, theirs->tier, sizeof ours.tier) != 0
                            ? "other CPU kernels"
                            : NULL;
    if (other) {
        jn_set_error(&r->refusal, JUNCO_ERR_UNSUPPORTED, "it was saved with %s", other);
    }
}

static void take_contents(restoring *r, jn_medium *m)
{
    jn_sealed_reader *f = &r->file;
    jn_sealed_take(f, m->picture.rgb, 3 * m->picture.width * m->picture.height);
    jn_sealed_take(f, m->samples, m->n_samples * sizeof *m->samples);
    for (size_t i = 0; jn_sealed_is_good(f) && i < m->n_samples; i++) {
        (void)jn_sealed_expect(f, fabsf(m->samples[i]) < 1e13F, "a sample is no level of sound");
    }
    const size_t n_floats = jn_sealed_take_number(f, SIZE_MAX / sizeof(float));
    const bool is_taken = !is_refused(r) && n_floats > 0;
    if (jn_sealed_expect(f, !is_taken || n_floats == m->n_tokens * m->width,
                         "a medium has the wrong number of embeddings")) {
        jn_sealed_take(f, is_taken ? m->embeddings : NULL, n_floats * sizeof(float));
        m->progress.n_tokens = is_taken ? m->n_tokens : 0;
    }
}

static void take_exhibit(restoring *r)
{
    jn_sealed_reader *f = &r->file;
    jn_history *h = &r->history;
    const jn_turn *turn = &h->items[h->count - 1];
    const jn_exhibit *previous = h->n_exhibits ? &h->exhibits[h->n_exhibits - 1] : NULL;
    const size_t least_at = previous && previous->turn == h->count - 1 ? previous->at : 0;
    if (!previous) {
        compare_makers(r, true);
    }
    jn_exhibit like = {0};
    jn_medium *m = &like.medium;
    m->encoder = (uint32_t)jn_sealed_take_number(f, JUNCO_ENCODER_AUDIO);
    like.at = jn_sealed_take_number(f, turn->text.count);
    like.piece = jn_sealed_take_number(f, JUNCO_MAX_AUDIO_SECONDS);
    like.key = -(junco_token)jn_sealed_take_number(f, INT32_MAX);
    jn_sealed_take(f, like.source, sizeof like.source);
    if (m->encoder == JUNCO_ENCODER_VISION) {
        m->picture.width = jn_sealed_take_number(f, MOST_SIDE);
        m->picture.height = jn_sealed_take_number(f, MOST_SIDE);
    } else {
        m->n_samples = jn_sealed_take_number(f, JN_PIECE_SAMPLES);
    }
    const bool splits_character =
        like.at < turn->text.count && ((uint8_t)turn->text.items[like.at] & 0xC0) == 0x80;
    const bool is_in_place =
        turn->role == JUNCO_ROLE_USER && like.at >= least_at && !splits_character && like.key < 0;
    if (!jn_sealed_expect(f, is_in_place, "an image or a clip is out of place") ||
        !jn_sealed_expect(f, m->encoder != 0 && jn_medium_count_tokens(m) > 0,
                          "an image or a clip has a size that none can have")) {
        return;
    }
    jn_medium *made = NULL;
    junco_error cause; /* which may hold a failure that was overcome */
    if (jn_history_add_blank(h, &like, &made, &cause) == JUNCO_OK) {
        take_contents(r, made);
    } else {
        f->failure = cause;
    }
}

static void take_call(jn_sealed_reader *f, jn_calls *calls)
{
    jn_bytes name = {0};
    jn_bytes arguments = {0};
    jn_sealed_take_text(f, &name, JUNCO_MAX_TEXT_BYTES);
    jn_sealed_take_text(f, &arguments, JUNCO_MAX_TEXT_BYTES);
    if (jn_sealed_is_good(f) && !jn_calls_add(calls, name.items, arguments.items)) {
        (void)jn_fail_memory(&f->failure, "the conversation");
    }
    free(name.items);
    free(arguments.items);
}

static void take_turn(restoring *r)
{
    jn_sealed_reader *f = &r->file;
    const junco_role role = (junco_role)jn_sealed_take_number(f, JUNCO_ROLE_TOOL);
    if (!jn_sealed_is_good(f) ||
        jn_history_add_text(&r->history, role, "", 0, &f->failure) != JUNCO_OK) {
        return;
    }
    jn_turn *turn = &r->history.items[r->history.count - 1];
    free(turn->text.items);
    turn->text = (jn_bytes){0};
    jn_sealed_take_text(f, &turn->text, JUNCO_MAX_TEXT_BYTES);
    jn_sealed_take_text(f, &turn->thought, JUNCO_MAX_TEXT_BYTES);
    for (size_t n = jn_sealed_take_number(f, SIZE_MAX); n > 0 && jn_sealed_is_good(f); n--) {
        take_call(f, &turn->calls);
    }
    for (size_t n = jn_sealed_take_number(f, SIZE_MAX); n > 0 && jn_sealed_is_good(f); n--) {
        take_exhibit(r);
    }
}

static void take_history(restoring *r)
{
    jn_sealed_reader *f = &r->file;
    jn_history *h = &r->history;
    h->n_keys = (uint32_t)jn_sealed_take_number(f, UINT32_MAX);
    r->n_kept = jn_sealed_take_number(f, 1);
    for (size_t n = jn_sealed_take_number(f, SIZE_MAX); n > 0 && jn_sealed_is_good(f); n--) {
        take_turn(r);
    }
    (void)jn_sealed_expect(f, !r->n_kept || (h->count && h->items[0].role == JUNCO_ROLE_SYSTEM),
                           "its system prompt is missing");
    if (h->n_exhibits == 0) {
        compare_makers(r, false);
    }
}

/* Whether the cache that follows can be this conversation's. */
static bool take_shape(restoring *r, size_t n_tokens)
{
    const jn_cache *cache = &r->conversation->cache;
    const jn_state_shape ours = jn_sequence_shape(cache->sequence);
    jn_state_shape theirs = {0};
    jn_sealed_take(&r->file, &theirs, sizeof theirs);
    if (is_refused(r) || !jn_sealed_is_good(&r->file)) {
        return false;
    }
    if (n_tokens > cache->max_tokens) {
        jn_set_error(&r->refusal, JUNCO_ERR_CONTEXT_FULL,
                     "its %zu cached tokens do not fit a context of %zu", n_tokens,
                     cache->max_tokens);
    } else if (memcmp(&ours, &theirs, sizeof ours) != 0) {
        jn_set_error(&r->refusal, JUNCO_ERR_UNSUPPORTED, "it was saved with another %s",
                     ours.kv_type != theirs.kv_type ? "type of cache" : "size of chunk");
    }
    return !is_refused(r);
}

/* Its length must be from `least` to `most`. */
static jn_mark take_mark(jn_sealed_reader *f, size_t least, size_t most)
{
    jn_mark mark = {.length = jn_sealed_take_number(f, most)};
    mark.reached = jn_sealed_take_number(f, JUNCO_MAX_CONTEXT_TOKENS);
    (void)jn_sealed_expect(f, mark.length >= least && mark.reached >= mark.length,
                           "its cache contradicts itself");
    return mark;
}

static void take_blocks(jn_sealed_reader *f, const jn_sequence *sequence,
                        const jn_snapshot *snapshot)
{
    jn_stretch block;
    for (size_t i = 0; jn_sequence_block(sequence, snapshot, i, &block); i++) {
        jn_sealed_take(f, block.data, block.size_bytes);
    }
}

/* A conversation that keeps none, or has no room for them, does without. */
static void take_checkpoints(jn_sealed_reader *f, jn_cache *cache)
{
    jn_mark mark = {0};
    cache->checkpoints.anchor = jn_sealed_take_number(f, SIZE_MAX);
    for (size_t n = jn_sealed_take_number(f, SIZE_MAX); n > 0 && jn_sealed_is_good(f); n--) {
        mark = take_mark(f, mark.length + 1, cache->tokens.count);
        const jn_snapshot *snapshot =
            jn_sealed_is_good(f) ? jn_checkpoints_add_blank(&cache->checkpoints, mark) : NULL;
        if (!snapshot) {
            return;
        }
        take_blocks(f, cache->sequence, snapshot);
    }
    (void)jn_sealed_expect(f, f->at == f->end, "something follows its end");
}

static void take_cache(restoring *r)
{
    jn_sealed_reader *f = &r->file;
    jn_cache *cache = &r->conversation->cache;
    const size_t n_tokens = jn_sealed_take_number(f, JUNCO_MAX_CONTEXT_TOKENS);
    if (n_tokens == 0) {
        r->refusal = (junco_error){0};
        (void)jn_sealed_expect(f, f->at == f->end, "something follows its end");
    }
    if (!jn_sealed_is_good(f)) {
        return;
    }
    jn_cache_clear(cache);
    if (n_tokens == 0 || !take_shape(r, n_tokens)) {
        return;
    }
    const uint64_t tokens_at = f->at;
    jn_sealed_take(f, NULL, n_tokens * sizeof(junco_token));
    const jn_mark mark = take_mark(f, n_tokens, n_tokens);
    junco_error cause;
    if (jn_sealed_is_good(f) && jn_cache_make_blank(cache, mark, &cause) != JUNCO_OK) {
        r->refusal = cause;
    } else if (jn_sealed_is_good(f)) {
        junco_token *tokens = cache->tokens.items;
        const junco_token n_vocab = (junco_token)r->conversation->engine->bundle.info.n_vocab;
        (void)jn_file_read(&f->file, tokens_at, n_tokens * sizeof *tokens, tokens, &f->failure);
        for (size_t i = 0; jn_sealed_is_good(f) && i < n_tokens; i++) {
            (void)jn_sealed_expect(f, tokens[i] < n_vocab, "a token is outside the vocabulary");
        }
        take_blocks(f, cache->sequence, NULL);
        take_checkpoints(f, cache);
    }
    if (!jn_sealed_is_good(f)) {
        jn_cache_clear(cache);
    }
}

static void take_all(restoring *r, const char *path)
{
    jn_sealed_reader *f = &r->file;
    jn_sealed_open(f, path, JN_SAVED_KIND);
    const size_t format = jn_sealed_take_number(f, SIZE_MAX);
    if (format > JN_SAVED_FORMAT) {
        jn_set_error(&f->failure, JUNCO_ERR_UNSUPPORTED,
                     "%s has format %zu, and this junco reads up to %d; use a newer junco",
                     f->file.name, format, JN_SAVED_FORMAT);
    }
    (void)jn_sealed_expect(f, format > 0, "it has no format");
    jn_sealed_take(f, &r->maker, sizeof r->maker);
    take_history(r);
    take_cache(r);
}

junco_status junco_conversation_restore(junco_conversation *conversation, const char *path,
                                        junco_restored *restored, size_t struct_size,
                                        junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_REQUIRE(path, error);
    JN_TRY(jn_conversation_require_own(conversation, "restored", error));
    junco_conversation *c = conversation;
    restoring r = {.conversation = c, .history = jn_history_like(&c->history)};
    take_all(&r, path);
    const junco_status status = jn_sealed_close(&r.file, error);
    if (status != JUNCO_OK) {
        jn_history_free(&r.history);
        return status;
    }
    jn_history_free(&c->history);
    c->history = r.history;
    c->n_kept = r.n_kept;
    junco_restored made = {.n_messages = c->history.count,
                           .n_cached_tokens = c->cache.tokens.count};
    jn_copy_text(made.reason, sizeof made.reason, r.refusal.message);
    if (restored) {
        jn_struct_give(restored, struct_size, &made, sizeof made);
    }
    return JUNCO_OK;
}
