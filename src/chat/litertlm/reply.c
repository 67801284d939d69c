#include "chat/litertlm/reply.h"

#include "base/error.h"
#include "base/sizes.h"
#include "chat/litertlm/json.h"
#include "chat/sampling.h"
#include "generate/stops.h"
#include "platform/clock.h"

#include <stdlib.h>

/* A signal handler can only set a flag, so the reader polls for that and for chunks together. */
static const double POLL_SECONDS = 0.002;

enum { EVERY_TOKEN = 1 << 20 }; /* as a top-k */

struct jn_lm_reply {
    jn_lm_chat *chat;
    size_t n_turns; /* of the history before it */
    jn_lm_manner manner;
    jn_sampling sampling;
    size_t max_tokens;
    jn_stops stops;

    bool is_running; /* the library has the message, and its last chunk has not been seen */
    bool has_run;
    bool is_in_step; /* the library ended it, and so holds all of the answer and no more */
    double start_time;
    jn_bytes chunks; /* taken from the inbox */
    size_t n_read_bytes;

    jn_bytes piece, thought; /* of the latest chunk */
    jn_bytes answer;
    size_t n_given_bytes; /* of the answer */
    junco_reply_stats stats;
    junco_event event;
};

static junco_status choose_manner(jn_lm_reply *r, const jn_bundle *bundle,
                                  const junco_reply_options *o, uint64_t fresh_seed,
                                  junco_error *error)
{
    const jn_sampling *s = &r->sampling;
    const bool thinks = o->thinking == JUNCO_THINKING_ON;
    JN_TRY(jn_sampling_choose(bundle, o, thinks, &r->sampling, error));
    if (thinks && !bundle->info.can_think) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "this model cannot think; leave thinking off");
    }
    if ((s->min_p > 0 && s->temperature > 0) || (o->flags & JUNCO_REPLY_IGNORE_EOS)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "LiteRT-LM, which runs .litertlm models, cannot %s; do without that, or use "
                       "a GGUF file of the model",
                       o->flags & JUNCO_REPLY_IGNORE_EOS ? "ignore the end of a turn"
                                                         : "sample with min-p");
    }
    const uint64_t unasked =
        r->chat->live ? (uint64_t)r->chat->manner.seed : fresh_seed & INT32_MAX;
    r->stats.seed = o->seed == JUNCO_SEED_RANDOM ? unasked : o->seed;
    r->manner = (jn_lm_manner){.top_k = 1, .top_p = 1, .temperature = 1, .thinking = o->thinking};
    if (s->temperature > 0) {
        r->manner =
            (jn_lm_manner){s->top_k && s->top_k < EVERY_TOKEN ? s->top_k : EVERY_TOKEN, s->top_p,
                           s->temperature, (int32_t)(r->stats.seed & INT32_MAX), o->thinking};
    }
    return JUNCO_OK;
}

junco_status jn_lm_reply_create(jn_lm_reply **out, jn_lm_chat *chat, const jn_bundle *bundle,
                                const junco_message *message, const junco_reply_options *options,
                                uint64_t fresh_seed, junco_error *error)
{
    jn_lm_reply *r = *out = calloc(1, sizeof *r);
    if (!r) {
        return jn_fail_memory(error, "the reply");
    }
    r->chat = chat;
    r->n_turns = chat->n_turns;
    r->max_tokens = options->max_tokens;
    if (options->schema || options->tools || options->required_tool ||
        options->tool_choice == JUNCO_TOOLS_REQUIRED) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "junco cannot hold a .litertlm model to %s; use a GGUF file of the model",
                       options->schema ? "a schema" : "tools");
    }
    JN_TRY(jn_stops_init(&r->stops, options->stop_strings, options->n_stop_strings, error));
    JN_TRY(choose_manner(r, bundle, options, fresh_seed, error));
    JN_TRY(message ? jn_lm_chat_add(chat, message, error) : JUNCO_OK);
    return chat->n_turns
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_ARGUMENT, "the conversation is empty; give it a message");
}

/* Runs on a thread of the library's, or on the sender's. */
static void on_chunk(void *user, void *chunk)
{
    jn_lm_inbox *in = user;
    const jn_lm_library *l = in->library;
    const char *failure = jn_lm_get(l, l->stream_chunk_get_error, chunk);
    const char *json = jn_lm_get(l, l->stream_chunk_get_text, chunk);
    const bool has_failed = failure && *failure;
    const bool is_last = has_failed || jn_lm_is_final(l, chunk);
    jn_lock_acquire(in->lock);
    in->last_time = jn_clock_seconds();
    in->first_time = in->n_chunks ? in->first_time : in->last_time;
    if (has_failed) {
        (void)jn_lm_fail(l, "answer", failure, &in->failure);
    } else if (json && *json) {
        in->n_chunks++;
        if (!jn_bytes_append(&in->chunks, json, strlen(json) + 1)) {
            (void)jn_fail_memory(&in->failure, "the reply");
        }
    }
    in->has_ended |= is_last;
    jn_lock_release(in->lock);
}

/* The JUNCO_ENCODER_* values of the turns that the library is about to read. */
static uint32_t unheard_media(const jn_lm_chat *chat)
{
    uint32_t encoders = 0;
    for (size_t i = chat->n_heard; i < chat->n_turns; i++) {
        encoders |= chat->turns[i].encoders;
    }
    return encoders;
}

static junco_status send(jn_lm_reply *r, junco_error *error)
{
    jn_lm_chat *chat = r->chat;
    const jn_lm_library *l = &chat->model->library;
    const jn_sampling *s = &r->sampling;
    void *args = jn_lm_make(l, l->conversation_optional_args_create);
    void *penalties = jn_lm_make(l, l->repetition_penalty_config_create);
    if (args && penalties) {
        l->conversation_optional_args_set_max_output_tokens(
            args, (int)jn_min(r->max_tokens, chat->model->context_tokens));
        if (s->presence_penalty != 0 || s->frequency_penalty != 0 || s->repetition_penalty != 1) {
            l->repetition_penalty_config_set_presence_penalty(penalties, s->presence_penalty);
            l->repetition_penalty_config_set_frequency_penalty(penalties, s->frequency_penalty);
            l->repetition_penalty_config_set_repetition_penalty(penalties, s->repetition_penalty);
            l->conversation_optional_args_set_repetition_penalty_config(args, penalties);
        }
        jn_lm_inbox *in = &chat->inbox;
        jn_lock_acquire(in->lock);
        in->chunks.count = in->n_chunks = 0;
        in->has_ended = false;
        in->failure.status = JUNCO_OK;
        jn_lock_release(in->lock);
        r->is_running = l->conversation_send_message_stream(
                            chat->live, chat->turns[chat->n_turns - 1].json.items, NULL, args,
                            on_chunk, in) == 0;
    }
    const junco_status status =
        r->is_running ? JUNCO_OK : jn_lm_fail(l, "take the message", NULL, error);
    l->repetition_penalty_config_delete(penalties);
    l->conversation_optional_args_delete(args);
    return status;
}

static junco_status begin(jn_lm_reply *r, junco_error *error)
{
    jn_lm_chat *chat = r->chat;
    const jn_lm_devices *devices = &chat->model->devices;
    r->start_time = jn_clock_seconds();
    JN_TRY(jn_lm_model_load(chat->model, error));
    const uint32_t media = unheard_media(chat);
    JN_TRY(media & JUNCO_ENCODER_VISION ? jn_lm_check_choice(devices, JN_MODALITY_VISION, error)
                                        : JUNCO_OK);
    JN_TRY(media & JUNCO_ENCODER_AUDIO ? jn_lm_check_choice(devices, JN_MODALITY_AUDIO, error)
                                       : JUNCO_OK);
    r->has_run = true;
    JN_TRY(jn_lm_chat_catch_up(chat, &r->manner, error));
    return send(r, error);
}

static void report(const jn_lm_reply *r)
{
    jn_lm_model *m = r->chat->model;
    const jn_lm_choice *choices = m->devices.choices;
    const junco_reply_stats *s = &r->stats;
    const uint32_t media = s->n_prefilled_tokens ? unheard_media(r->chat) : 0;
    if (s->n_prefilled_tokens) {
        jn_lm_report_add(&m->report, JN_PREFILL, JN_MODALITY_TEXT, &choices[JN_MODALITY_TEXT],
                         s->n_prefilled_tokens, s->prefill_seconds);
    }
    if (media & JUNCO_ENCODER_VISION) {
        jn_lm_report_add(&m->report, JN_PREFILL, JN_MODALITY_VISION, &choices[JN_MODALITY_VISION],
                         0, 0);
    }
    if (media & JUNCO_ENCODER_AUDIO) {
        jn_lm_report_add(&m->report, JN_PREFILL, JN_MODALITY_AUDIO, &choices[JN_MODALITY_AUDIO], 0,
                         0);
    }
    if (s->n_generated_tokens) {
        jn_lm_report_add(&m->report, JN_DECODE, JN_MODALITY_TEXT, &choices[JN_MODALITY_TEXT],
                         s->n_generated_tokens, s->decode_seconds);
    }
}

/* Takes the library's counts, once its last chunk has come. Until then a chunk stands for a token.
 */
static void count(jn_lm_reply *r)
{
    jn_lm_chat *chat = r->chat;
    const jn_lm_totals before = chat->totals;
    const jn_lm_totals now = chat->totals = jn_lm_count(&chat->model->library, chat->live);
    const size_t n_decoded = (size_t)jn_less(now.n_decoded_tokens, before.n_decoded_tokens);
    junco_reply_stats *s = &r->stats;
    s->n_prefilled_tokens = (size_t)jn_less(now.n_prefilled_tokens, before.n_prefilled_tokens);
    s->prefill_seconds = now.prefill_seconds - before.prefill_seconds;
    s->n_prompt_tokens = n_decoded ? (size_t)jn_less(now.n_held_tokens, n_decoded)
                                   : before.n_held_tokens + s->n_prefilled_tokens;
    s->n_prompt_tokens = jn_max(s->n_prompt_tokens, s->n_prefilled_tokens);
    s->n_cached_tokens = s->n_prompt_tokens - s->n_prefilled_tokens;
    s->n_generated_tokens =
        r->is_in_step ? jn_max(n_decoded, s->n_generated_tokens) : s->n_generated_tokens;
    report(r);
}

/* Takes what is in the inbox, if all that was taken before has been read. True once the library
 * has ended and nothing is left. */
static bool collect(jn_lm_reply *r, junco_error *failure)
{
    jn_lm_inbox *in = &r->chat->inbox;
    jn_lock_acquire(in->lock);
    const jn_bytes emptied = {r->chunks.items, 0, r->chunks.capacity};
    r->chunks = in->chunks;
    r->n_read_bytes = 0;
    in->chunks = emptied;
    if (in->n_chunks || in->has_ended) {
        r->stats.first_token_seconds = in->first_time - r->start_time;
        r->stats.decode_seconds = in->last_time - in->first_time;
    }
    const bool is_over = in->has_ended && r->chunks.count == 0;
    *failure = in->failure;
    jn_lock_release(in->lock);
    return is_over;
}

/* The library forgets a cancel that comes before its work, so that is repeated. */
static void stop(jn_lm_reply *r)
{
    const junco_reply_stats seen = r->stats;
    junco_error ignored;
    if (!r->is_running) {
        return;
    }
    while (!collect(r, &ignored)) {
        r->chat->model->library.conversation_cancel_process(r->chat->live);
        jn_clock_sleep(POLL_SECONDS);
    }
    r->is_running = false;
    r->stats = seen;
    count(r);
}

static junco_status end_early(jn_lm_reply *r, junco_finish finish, junco_error *error)
{
    stop(r);
    r->stats.finish = finish;
    return jn_stops_flush(&r->stops, &r->answer) ? JUNCO_OK : jn_fail_memory(error, "the reply");
}

/* The library does not say why it stopped, but its counts do. */
static junco_status end(jn_lm_reply *r, const junco_error *failure, junco_error *error)
{
    const bool is_full = failure->status == JUNCO_ERR_CONTEXT_FULL && r->stats.n_generated_tokens;
    r->is_running = false;
    if (failure->status != JUNCO_OK && !is_full) {
        return jn_fail(error, failure->status, "%s", failure->message);
    }
    r->is_in_step = true;
    count(r);
    r->is_in_step = !is_full;
    const size_t context = r->chat->model->context_tokens;
    if (r->stats.n_prompt_tokens >= context) { /* which release 0.18 lets pass after a first turn */
        r->is_in_step = false;
        return jn_fail(error, JUNCO_ERR_CONTEXT_FULL,
                       "the conversation does not fit its context of %zu tokens; shorten the "
                       "message, or start a new conversation",
                       context);
    }
    const bool has_room = !is_full && r->chat->totals.n_held_tokens < context;
    return end_early(r,
                     r->stats.n_generated_tokens >= r->max_tokens ? JUNCO_FINISH_MAX_TOKENS
                     : has_room                                   ? JUNCO_FINISH_END_OF_TURN
                                                                  : JUNCO_FINISH_CONTEXT_FULL,
                     error);
}

static junco_status read_chunk(jn_lm_reply *r, junco_error *error)
{
    const char *json = r->chunks.items + r->n_read_bytes;
    r->n_read_bytes += strlen(json) + 1;
    r->stats.n_generated_tokens++;
    r->piece.count = 0;
    if (!jn_lm_read_chunk(json, &r->piece, &r->thought) ||
        (r->piece.count &&
         !jn_stops_push(&r->stops, (jn_str){r->piece.items, r->piece.count}, &r->answer))) {
        return jn_fail_memory(error, "the reply");
    }
    return r->stops.found ? end_early(r, JUNCO_FINISH_STOP_STRING, error) : JUNCO_OK;
}

static junco_status advance(jn_lm_reply *r, const atomic_bool *cancel, junco_error *error)
{
    junco_error failure;
    if (atomic_load(cancel)) {
        return end_early(r, JUNCO_FINISH_CANCELLED, error);
    }
    if (!r->has_run) {
        return r->max_tokens ? begin(r, error) : end_early(r, JUNCO_FINISH_MAX_TOKENS, error);
    }
    if (r->n_read_bytes < r->chunks.count) {
        return read_chunk(r, error);
    }
    if (collect(r, &failure)) {
        return end(r, &failure, error);
    }
    jn_clock_sleep(r->chunks.count ? 0 : POLL_SECONDS);
    return JUNCO_OK;
}

junco_status jn_lm_reply_next(jn_lm_reply *reply, const atomic_bool *cancel,
                              const junco_event **event, junco_error *error)
{
    jn_lm_reply *r = reply;
    r->thought.count = 0;
    while (r->thought.count == 0 && r->n_given_bytes == r->answer.count &&
           r->stats.finish == JUNCO_FINISH_NONE) {
        JN_TRY(advance(r, cancel, error));
    }
    r->event = (junco_event){.kind = JUNCO_EVENT_END, .token = -1, .text = "", .stats = &r->stats};
    if (r->thought.count) {
        r->event.kind = JUNCO_EVENT_THOUGHT;
        r->event.text = r->thought.items;
        r->event.text_size = r->thought.count;
    } else if (r->n_given_bytes < r->answer.count) {
        r->event.kind = JUNCO_EVENT_TEXT;
        r->event.text = r->answer.items + r->n_given_bytes;
        r->event.text_size = r->answer.count - r->n_given_bytes;
        r->n_given_bytes = r->answer.count;
    }
    *event = &r->event;
    return JUNCO_OK;
}

void jn_lm_reply_close(jn_lm_reply *reply, bool has_failed)
{
    if (!reply) {
        return;
    }
    jn_lm_chat *chat = reply->chat;
    stop(reply);
    const junco_message answer = {.role = JUNCO_ROLE_ASSISTANT, .text = reply->answer};
    const bool is_kept = !has_failed && reply->stats.n_generated_tokens > 0 &&
                         jn_lm_chat_add(chat, &answer, NULL) == JUNCO_OK;
    if (!is_kept) {
        jn_lm_chat_truncate(chat, reply->n_turns);
    }
    if (is_kept && reply->is_in_step) {
        chat->n_heard = chat->n_turns;
    } else if (reply->has_run) {
        jn_lm_chat_discard(chat);
    }
    jn_stops_free(&reply->stops);
    free(reply->chunks.items);
    free(reply->piece.items);
    free(reply->thought.items);
    free(reply->answer.items);
    free(reply);
}
