#include "chat/history.h"

#include "base/error.h"
#include "base/sizes.h"
#include "media/mel.h"

#include <stdlib.h>

junco_status jn_history_add_text(jn_history *history, junco_role role, const char *text,
                                 size_t size, junco_error *error)
{
    jn_turn *items = jn_grow(history->items, &history->capacity, history->count + 1, sizeof *items);
    if (!items) {
        return jn_fail_memory(error, "the conversation");
    }
    history->items = items;
    items[history->count] = (jn_turn){.role = role};
    JN_TRY(jn_text_append(&items[history->count].text, text, size, error));
    history->count++;
    return JUNCO_OK;
}

static uint64_t count_media_bytes(const jn_history *h)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < h->n_kept; i++) {
        const jn_medium *m = &h->exhibits[i].medium;
        bytes += m->picture.rgb ? jn_picture_bytes(m->n_tokens, m->width)
                                : jn_clip_bytes(m->n_samples, m->width);
    }
    return bytes;
}

static void free_spares(jn_history *h)
{
    while (h->n_kept > h->n_exhibits) {
        jn_medium_free(&h->exhibits[--h->n_kept].medium);
    }
}

void jn_history_tidy(jn_history *history)
{
    free_spares(history);
    jn_runtime_yield(history->runtime, &history->claimed_bytes, count_media_bytes(history));
}

/* Claims room for the exhibit to grow by so much. */
static junco_status make_room(jn_history *h, uint64_t more_bytes, junco_error *error)
{
    return jn_runtime_claim(h->runtime, &h->claimed_bytes, count_media_bytes(h) + more_bytes,
                            error);
}

/* The last turn's next exhibit: the one that was made from this before, if the end of that was not
 * taken too early, or else an empty one. NULL if memory runs out. */
static jn_exhibit *next_exhibit(jn_history *h, const jn_attachment *a, size_t piece)
{
    jn_exhibit *e = h->n_kept > h->n_exhibits ? &h->exhibits[h->n_exhibits] : NULL;
    if (!e || e->attachment != a->id || e->piece != piece ||
        (e->n_at_end && e->n_at_end != a->n_samples)) {
        free_spares(h);
        e = jn_grow(h->exhibits, &h->exhibit_capacity, h->n_exhibits + 1, sizeof *e);
        if (!e) {
            return NULL;
        }
        h->exhibits = e;
        e += h->n_kept++;
        *e = (jn_exhibit){.medium = {.encoder = a->encoder, .width = h->embedding_length},
                          .key = -1 - (junco_token)(h->n_keys++ % INT32_MAX),
                          .at = a->at,
                          .attachment = a->id,
                          .piece = piece};
    }
    e->turn = h->count - 1;
    h->n_exhibits++;
    return e;
}

static junco_status add_image(jn_history *h, const jn_attachment *a, junco_error *error)
{
    jn_exhibit *e = next_exhibit(h, a, 0);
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
    for (size_t first = 0; first < n_samples && jn_mel_count(n_samples - first);
         first += JN_PIECE_SAMPLES) {
        const size_t n = jn_min(n_samples - first, JN_PIECE_SAMPLES);
        jn_exhibit *e = next_exhibit(h, a, first / JN_PIECE_SAMPLES);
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
static junco_status add_attachment(jn_history *h, const jn_attachment *a, bool is_whole,
                                   junco_error *error)
{
    JN_TRY(jn_encoders_take(h->encoders, a->encoder, false, &(const jn_model *){NULL}, error));
    jn_encoders_give_back(h->encoders, a->encoder);
    return a->encoder == JUNCO_ENCODER_VISION ? add_image(h, a, error)
                                              : add_clip(h, a, is_whole, error);
}

junco_status jn_history_add(jn_history *history, const junco_message *message, bool is_whole,
                            junco_error *error)
{
    JN_TRY(jn_history_add_text(history, message->role, message->text.items, message->text.count,
                               error));
    junco_status status = JUNCO_OK;
    for (size_t i = 0; status == JUNCO_OK && i < message->n_attachments; i++) {
        const jn_attachment *a = &message->attachments[i];
        status = add_attachment(history, a, is_whole || a != jn_message_open_clip(message), error);
    }
    if (status != JUNCO_OK) {
        jn_history_truncate(history, history->count - 1);
    }
    jn_history_tidy(history);
    return status;
}

void jn_history_truncate(jn_history *history, size_t count)
{
    for (; history->count > count; history->count--) {
        free(history->items[history->count - 1].text.items);
        free(history->items[history->count - 1].thought.items);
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
