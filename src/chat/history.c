#include "chat/history.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/sizes.h"
#include "media/mel.h"

#include <stdlib.h>

junco_status jn_turn_init(jn_turn *turn, const junco_message *message, junco_error *error)
{
    turn->role = message->role;
    JN_TRY(jn_text_append(&turn->text, message->text.items, message->text.count, error));
    bool ok = !message->thought.count ||
              jn_bytes_append(&turn->thought, message->thought.items, message->thought.count);
    for (size_t i = 0; ok && i < message->calls.count; i++) {
        const junco_tool_call *call = &message->calls.items[i];
        ok = jn_calls_add(&turn->calls, call->name, call->arguments);
    }
    for (size_t i = 0; i < message->n_attachments; i++) {
        ++*(message->attachments[i].encoder == JUNCO_ENCODER_VISION ? &turn->n_images
                                                                    : &turn->n_clips);
    }
    return ok ? JUNCO_OK : jn_fail_memory(error, "the conversation");
}

void jn_turn_free(jn_turn *turn)
{
    free(turn->text.items);
    free(turn->thought.items);
    jn_calls_free(&turn->calls);
}

jn_history jn_history_like(const jn_history *history)
{
    return (jn_history){.runtime = history->runtime,
                        .encoders = history->encoders,
                        .embedding_length = history->embedding_length};
}

static junco_status add_turn(jn_history *h, const junco_message *message, junco_error *error)
{
    jn_turn *items = jn_grow(h->items, &h->capacity, h->count + 1, sizeof *items);
    if (!items) {
        return jn_fail_memory(error, "the conversation");
    }
    h->items = items;
    jn_turn turn = {0};
    const junco_status status = jn_turn_init(&turn, message, error);
    if (status == JUNCO_OK) {
        items[h->count++] = turn;
    } else {
        jn_turn_free(&turn);
    }
    return status;
}

junco_status jn_history_add_text(jn_history *history, junco_role role, const char *text,
                                 size_t size, junco_error *error)
{
    const junco_message message = {.role = role, .text = {.items = (char *)text, .count = size}};
    return add_turn(history, &message, error);
}

static uint64_t bytes_of(const jn_medium *m, size_t width)
{
    return m->picture.width ? jn_picture_bytes(jn_medium_count_tokens(m), width)
                            : jn_clip_bytes(m->n_samples, width);
}

static uint64_t count_media_bytes(const jn_history *h)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < h->n_kept; i++) {
        const jn_exhibit *e = &h->exhibits[i];
        bytes += e->is_shared ? 0 : bytes_of(&e->medium, h->embedding_length);
    }
    return bytes;
}

static void free_spares(jn_history *h)
{
    while (h->n_kept > h->n_exhibits) {
        jn_exhibit *e = &h->exhibits[--h->n_kept];
        if (!e->is_shared) {
            jn_medium_free(&e->medium);
        }
    }
}

void jn_history_tidy(jn_history *history)
{
    free_spares(history);
    jn_runtime_yield(history->runtime, &history->claimed_bytes, count_media_bytes(history));
}

/* Claims room for the exhibit to grow by so much, if need be in place of those taken back. */
static junco_status make_room(jn_history *h, uint64_t more_bytes, junco_error *error)
{
    if (jn_runtime_claim(h->runtime, &h->claimed_bytes, count_media_bytes(h) + more_bytes, NULL) ==
        JUNCO_OK) {
        return JUNCO_OK;
    }
    free_spares(h);
    return jn_runtime_claim(h->runtime, &h->claimed_bytes, count_media_bytes(h) + more_bytes,
                            error);
}

/* Puts an exhibit behind all the others. False if memory runs out. */
static bool keep(jn_history *h, const jn_exhibit *e)
{
    jn_exhibit *items = jn_grow(h->exhibits, &h->exhibit_capacity, h->n_kept + 1, sizeof *items);
    if (items) {
        h->exhibits = items;
        items[h->n_kept++] = *e;
    }
    return items != NULL;
}

/* Makes one of those that are behind the last turn's next. */
static jn_exhibit *bring_forward(jn_history *h, size_t index)
{
    const jn_exhibit found = h->exhibits[index];
    jn_exhibit *e = &h->exhibits[h->n_exhibits];
    memmove(e + 1, e, (index - h->n_exhibits++) * sizeof *e);
    *e = found;
    e->turn = h->count - 1;
    return e;
}

/* An attachment, and what an exhibit that was made from the same content has as its source. */
typedef struct original {
    const jn_attachment *attachment;
    bool is_whole;
    uint64_t digest[4];
} original;

static original original_of(const jn_attachment *a, bool is_whole)
{
    original o = {a, is_whole, {0}};
    const uint64_t facts[] = {a->encoder, a->picture.width, a->max_tokens, a->sample_rate};
    if (is_whole) {
        jn_digest(o.digest, facts, sizeof facts);
        jn_digest(o.digest, a->picture.rgb, 3 * a->picture.width * a->picture.height);
        jn_digest(o.digest, a->samples, a->n_samples * sizeof *a->samples);
    }
    return o;
}

static bool has_content(const jn_exhibit *e, const original *o, size_t piece)
{
    return o->is_whole && e->medium.is_whole && e->medium.encoder == o->attachment->encoder &&
           e->piece == piece && memcmp(e->source, o->digest, sizeof e->source) == 0;
}

/* Whether it was made from this clip when that was no longer, and did not take its end too early.
 */
static bool can_grow(const jn_exhibit *e, const jn_attachment *a, size_t piece)
{
    return e->attachment == a->id && e->piece == piece &&
           (!e->n_at_end || e->n_at_end == a->n_samples);
}

/* Keeps the exhibit that the history being replaced has of this, or else an empty one. */
static bool share_or_start(jn_history *h, const original *o, size_t piece)
{
    for (size_t i = 0; h->replaced && i < h->replaced->n_kept; i++) {
        jn_exhibit *e = &h->replaced->exhibits[i];
        if (!e->is_shared && has_content(e, o, piece)) {
            e->is_shared = true;
            return keep(h, e);
        }
    }
    return keep(h, &(jn_exhibit){
                       .medium = {.encoder = o->attachment->encoder, .width = h->embedding_length},
                       .key = -1 - (junco_token)(h->n_keys++ % INT32_MAX),
                       .piece = piece});
}

/* The last turn's next exhibit: one that was made from this before, or else an empty one. NULL if
 * memory runs out. */
static jn_exhibit *next_exhibit(jn_history *h, const original *o, size_t piece)
{
    const jn_attachment *a = o->attachment;
    size_t i = h->n_exhibits;
    while (i < h->n_kept && !can_grow(&h->exhibits[i], a, piece) &&
           !has_content(&h->exhibits[i], o, piece)) {
        i++;
    }
    if (i == h->n_kept && !share_or_start(h, o, piece)) {
        return NULL;
    }
    jn_exhibit *e = bring_forward(h, i);
    e->at = a->at;
    e->attachment = a->id;
    if (o->is_whole) {
        memcpy(e->source, o->digest, sizeof e->source);
    }
    return e;
}

static junco_status add_image(jn_history *h, const jn_attachment *a, junco_error *error)
{
    const original o = original_of(a, true);
    jn_exhibit *e = next_exhibit(h, &o, 0);
    if (e && e->medium.is_whole) {
        return JUNCO_OK;
    }
    /* Scaling takes at most about as much again as its result. */
    JN_TRY(make_room(h, 2 * jn_picture_bytes(a->max_tokens, h->embedding_length), error));
    return e && jn_medium_set_picture(&e->medium, &a->picture, a->max_tokens)
               ? JUNCO_OK
               : jn_fail_memory(error, "the image");
}

/* A last piece that is too short for a frame, 10 ms, is left out like the end of any other. */
static junco_status add_clip(jn_history *h, const jn_attachment *a, bool is_whole,
                             junco_error *error)
{
    const jn_signal signal = {a->samples, a->n_samples, a->sample_rate};
    const size_t n_samples = jn_resampled_size(&signal, is_whole);
    if (is_whole && jn_mel_count(n_samples) == 0) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "the clip lasts 10 ms or less, which the model cannot hear; record more");
    }
    const original o = original_of(a, is_whole);
    for (size_t first = 0; first < n_samples && jn_mel_count(n_samples - first);
         first += JN_PIECE_SAMPLES) {
        const size_t n = jn_min(n_samples - first, JN_PIECE_SAMPLES);
        jn_exhibit *e = next_exhibit(h, &o, first / JN_PIECE_SAMPLES);
        if (!e) {
            return jn_fail_memory(error, "the clip");
        }
        if (!e->medium.is_whole) {
            JN_TRY(make_room(h, jn_clip_bytes(n, h->embedding_length), error));
            if (!jn_medium_extend(&e->medium, &signal, first, n,
                                  is_whole || n == JN_PIECE_SAMPLES)) {
                return jn_fail_memory(error, "the clip");
            }
        }
        e->n_at_end = is_whole ? a->n_samples : e->n_at_end;
    }
    return JUNCO_OK;
}

/* The encoder is loaded now, so that the history never holds what cannot be encoded. */
static junco_status require_encoder(const jn_history *h, uint32_t encoder, junco_error *error)
{
    JN_TRY(jn_encoders_take(h->encoders, encoder, false, &(const jn_model *){NULL}, error));
    jn_encoders_give_back(h->encoders, encoder);
    return JUNCO_OK;
}

static junco_status add_attachment(jn_history *h, const jn_attachment *a, bool is_whole,
                                   junco_error *error)
{
    JN_TRY(require_encoder(h, a->encoder, error));
    return a->encoder == JUNCO_ENCODER_VISION ? add_image(h, a, error)
                                              : add_clip(h, a, is_whole, error);
}

junco_status jn_history_add(jn_history *history, const junco_message *message, bool is_whole,
                            junco_error *error)
{
    JN_TRY(add_turn(history, message, error));
    junco_status status = JUNCO_OK;
    for (size_t i = 0; status == JUNCO_OK && i < message->n_attachments; i++) {
        const jn_attachment *a = &message->attachments[i];
        status = add_attachment(history, a, is_whole || a != jn_message_open_clip(message), error);
    }
    if (status != JUNCO_OK) {
        jn_history_truncate(history, history->count - 1);
        free_spares(history);
    }
    jn_runtime_yield(history->runtime, &history->claimed_bytes, count_media_bytes(history));
    return status;
}

junco_status jn_history_add_blank(jn_history *history, const jn_exhibit *like, jn_medium **out,
                                  junco_error *error)
{
    jn_history *h = history;
    const uint32_t encoder = like->medium.encoder;
    jn_exhibit blank = {.medium = {.encoder = encoder, .width = h->embedding_length},
                        .key = like->key,
                        .at = like->at,
                        .attachment = UINT64_MAX,
                        .piece = like->piece};
    memcpy(blank.source, like->source, sizeof blank.source);
    JN_TRY(require_encoder(h, encoder, error));
    JN_TRY(make_room(h, bytes_of(&like->medium, h->embedding_length), error));
    if (!keep(h, &blank)) {
        return jn_fail_memory(error, "the conversation's media");
    }
    jn_turn *turn = &h->items[h->count - 1];
    *(encoder == JUNCO_ENCODER_VISION ? &turn->n_images : &turn->n_clips) += like->piece == 0;
    *out = &bring_forward(h, h->n_kept - 1)->medium;
    return jn_medium_make_blank(*out, &like->medium)
               ? JUNCO_OK
               : jn_fail_memory(error, "the conversation's media");
}

static junco_status copy_turns(jn_history *to, const jn_history *from, size_t count,
                               junco_error *error)
{
    to->n_keys = from->n_keys;
    for (size_t i = 0, next = 0; i < count; i++) {
        const jn_turn *t = &from->items[i];
        const junco_message message = {
            .role = t->role, .text = t->text, .thought = t->thought, .calls = t->calls};
        JN_TRY(add_turn(to, &message, error));
        for (; next < from->n_exhibits && from->exhibits[next].turn == i; next++) {
            jn_medium *blank = NULL;
            JN_TRY(jn_history_add_blank(to, &from->exhibits[next], &blank, error));
            jn_medium_copy(blank, &from->exhibits[next].medium);
        }
    }
    return JUNCO_OK;
}

junco_status jn_history_copy(jn_history *to, const jn_history *from, junco_error *error)
{
    return copy_turns(to, from, from->count, error);
}

/* Passes on the media that the new history leaves out, since the next message may have them. Those
 * that were behind already go only if there are no others, so that they cannot pile up. */
static void bequeath(jn_history *old, jn_history *made)
{
    for (size_t i = 0; i < old->n_kept; i++) {
        jn_exhibit *e = &old->exhibits[i];
        if (i == old->n_exhibits && made->n_kept > made->n_exhibits) {
            break;
        }
        e->is_shared = e->is_shared || keep(made, e);
    }
    made->claimed_bytes += old->claimed_bytes;
    old->claimed_bytes = 0;
}

junco_status jn_history_replace(jn_history *history, size_t n_kept,
                                const junco_message *const *messages, size_t n_messages,
                                junco_error *error)
{
    jn_history made = jn_history_like(history);
    made.replaced = history;
    junco_status status = copy_turns(&made, history, n_kept, error);
    for (size_t i = 0; status == JUNCO_OK && i < n_messages; i++) {
        status = jn_history_add(&made, messages[i], true, error);
    }
    made.replaced = NULL;
    if (status == JUNCO_OK) {
        bequeath(history, &made);
        jn_history_free(history);
        *history = made;
    } else {
        jn_history_free(&made);
    }
    for (size_t i = 0; i < history->n_kept; i++) {
        history->exhibits[i].is_shared = false;
    }
    jn_runtime_yield(history->runtime, &history->claimed_bytes, count_media_bytes(history));
    return status;
}

void jn_history_truncate(jn_history *history, size_t count)
{
    while (history->count > count) {
        jn_turn_free(&history->items[--history->count]);
    }
    while (history->n_exhibits && history->exhibits[history->n_exhibits - 1].turn >= count) {
        history->n_exhibits--;
    }
}

void jn_history_free(jn_history *history)
{
    jn_history_truncate(history, 0);
    jn_history_tidy(history);
    free(history->items);
    free(history->exhibits);
}
