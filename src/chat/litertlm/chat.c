#include "chat/litertlm/chat.h"

#include "base/error.h"
#include "chat/litertlm/json.h"
#include "chat/options.h"
#include "generate/medium.h"

#include <stdlib.h>

junco_status jn_lm_chat_create(jn_lm_chat **out, jn_lm_model *model,
                               const junco_conversation_options *options, junco_error *error)
{
    junco_conversation_options o;
    junco_conversation_options_init(&o, sizeof o);
    JN_TRY(jn_options_take(&o, sizeof o, options, "junco_conversation_options", error));
    if (o.flags & JUNCO_CONVERSATION_DROP_OLDEST) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "LiteRT-LM, which runs .litertlm models, cannot drop the oldest turns; do "
                       "without that, or use a GGUF file of the model");
    }
    JN_TRY(jn_flags_check(
        o.flags, JUNCO_CONVERSATION_SINGLE_TURN | JUNCO_CONVERSATION_NO_SPECULATION, error));
    if (o.kv_type != JUNCO_KV_F16) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "a .litertlm file fixes the type of its cache; leave that at its default");
    }
    jn_lm_chat *chat = *out = calloc(1, sizeof *chat);
    if (chat) {
        chat->inbox = (jn_lm_inbox){.library = &model->library, .lock = jn_lock_create()};
    }
    if (!chat || !chat->inbox.lock) {
        return jn_fail_memory(error, "the conversation");
    }
    JN_TRY(jn_lm_model_join(model, o.context_tokens, error));
    chat->model = model;
    if (o.system_prompt) {
        const junco_message system = {
            .role = JUNCO_ROLE_SYSTEM,
            .text = {.items = (char *)o.system_prompt, .count = strlen(o.system_prompt)}};
        JN_TRY(jn_lm_chat_add(chat, &system, error));
    }
    chat->n_kept = chat->n_turns;
    return JUNCO_OK;
}

void jn_lm_chat_close(jn_lm_chat *chat)
{
    if (!chat) {
        return;
    }
    jn_lm_chat_truncate(chat, 0);
    jn_lm_chat_discard(chat);
    if (chat->model) {
        jn_lm_model_leave(chat->model);
    }
    jn_lock_destroy(chat->inbox.lock);
    free(chat->inbox.chunks.items);
    free(chat->turns);
    free(chat);
}

junco_status jn_lm_chat_check(const jn_lm_chat *chat, const junco_message *message,
                              junco_error *error)
{
    if (message->role == JUNCO_ROLE_TOOL || message->calls.count) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "junco passes no tool calls or results to a .litertlm model; use a GGUF "
                       "file of the model");
    }
    jn_bytes checked = {0};
    const junco_status status =
        jn_text_append(&checked, message->text.items, message->text.count, error);
    free(checked.items);
    JN_TRY(status);
    for (size_t i = 0; i < message->n_attachments; i++) {
        const jn_attachment *a = &message->attachments[i];
        const bool is_image = a->encoder == JUNCO_ENCODER_VISION;
        if (!chat->model->devices.file->graphs[is_image ? JN_MODALITY_VISION : JN_MODALITY_AUDIO]) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "this .litertlm file has no encoder of %s; use a model that has one",
                           is_image ? "images" : "audio");
        }
        if (is_image && a->max_tokens != JN_DEFAULT_IMAGE_TOKENS) {
            return jn_fail(
                error, JUNCO_ERR_UNSUPPORTED,
                "a .litertlm file fixes the tokens of an image; leave them at the default");
        }
    }
    return JUNCO_OK;
}

static void free_turn(jn_lm_turn *turn)
{
    jn_turn_free(&turn->said);
    free(turn->json.items);
}

junco_status jn_lm_chat_add(jn_lm_chat *chat, const junco_message *message, junco_error *error)
{
    JN_TRY(jn_lm_chat_check(chat, message, error));
    jn_lm_turn turn = {0};
    for (size_t i = 0; i < message->n_attachments; i++) {
        const jn_attachment *a = &message->attachments[i];
        if (a->encoder == JUNCO_ENCODER_AUDIO && a->n_samples <= a->sample_rate / 100) {
            return jn_fail(
                error, JUNCO_ERR_ARGUMENT,
                "the clip lasts 10 ms or less, which the model cannot hear; record more");
        }
        turn.encoders |= a->encoder;
    }
    jn_lm_turn *turns = jn_grow(chat->turns, &chat->capacity, chat->n_turns + 1, sizeof *turns);
    chat->turns = turns ? turns : chat->turns;
    if (!turns || jn_turn_init(&turn.said, message, NULL) != JUNCO_OK ||
        !jn_lm_write_message(&turn.json, message)) {
        free_turn(&turn);
        return jn_fail_memory(error, "the message");
    }
    turns[chat->n_turns++] = turn;
    return JUNCO_OK;
}

void jn_lm_chat_truncate(jn_lm_chat *chat, size_t n_turns)
{
    while (chat->n_turns > n_turns) {
        free_turn(&chat->turns[--chat->n_turns]);
    }
    if (chat->n_heard > n_turns) {
        jn_lm_chat_discard(chat);
    }
}

junco_status jn_lm_chat_replace(jn_lm_chat *chat, const junco_message *const *messages,
                                size_t n_messages, junco_error *error)
{
    const size_t n_old = chat->n_turns;
    for (size_t i = 0; i < n_messages; i++) {
        const junco_status status = jn_lm_chat_add(chat, messages[i], error);
        if (status != JUNCO_OK) {
            jn_lm_chat_truncate(chat, n_old);
            return status;
        }
    }
    chat->n_turns = chat->n_kept + n_messages;
    bool is_heard = chat->n_heard <= chat->n_turns;
    for (size_t i = chat->n_kept; i < n_old; i++) {
        is_heard = is_heard && (i >= chat->n_heard ||
                                strcmp(chat->turns[i].json.items,
                                       chat->turns[n_old + i - chat->n_kept].json.items) == 0);
        free_turn(&chat->turns[i]);
    }
    if (n_messages > 0) {
        memmove(chat->turns + chat->n_kept, chat->turns + n_old, n_messages * sizeof *chat->turns);
    }
    if (!is_heard) {
        jn_lm_chat_discard(chat);
    }
    return JUNCO_OK;
}

void jn_lm_chat_discard(jn_lm_chat *chat)
{
    if (chat->live) {
        chat->model->library.conversation_delete(chat->live);
    }
    chat->live = NULL;
    chat->n_heard = 0;
    chat->totals = (jn_lm_totals){0};
}

static bool is_same(const jn_lm_manner *a, const jn_lm_manner *b)
{
    return a->top_k == b->top_k && a->top_p == b->top_p && a->temperature == b->temperature &&
           a->seed == b->seed && a->thinking == b->thinking;
}

junco_status jn_lm_chat_catch_up(jn_lm_chat *chat, const jn_lm_manner *manner, junco_error *error)
{
    const size_t n_before = chat->n_turns - 1;
    if (chat->live && chat->n_heard == n_before && is_same(&chat->manner, manner)) {
        return JUNCO_OK;
    }
    jn_lm_chat_discard(chat);
    jn_bytes history = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < n_before; i++) {
        const jn_bytes *json = &chat->turns[i].json;
        ok = jn_bytes_append(&history, i ? "," : "[", 1) &&
             jn_bytes_append(&history, json->items, json->count) &&
             jn_bytes_append(&history, "]", i + 1 == n_before);
    }
    const junco_status status =
        ok ? jn_lm_model_converse(&chat->live, chat->model, manner, history.items, error)
           : jn_fail_memory(error, "the history");
    free(history.items);
    chat->manner = *manner;
    return status;
}
