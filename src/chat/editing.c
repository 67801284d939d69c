/* Reading, cutting, replacing and copying a conversation's history. */
#include "chat/conversation.h"

#include "base/error.h"
#include "base/sizes.h"
#include "chat/options.h"

size_t junco_conversation_length(const junco_conversation *conversation)
{
    if (!conversation) {
        return 0;
    }
    return conversation->litertlm ? conversation->litertlm->n_turns : conversation->history.count;
}

junco_status junco_conversation_message(const junco_conversation *conversation, size_t index,
                                        junco_message_info *info, size_t struct_size,
                                        junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_REQUIRE(info, error);
    const size_t length = junco_conversation_length(conversation);
    if (index >= length) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "there is no message %zu in a history of %zu; count them from 0", index,
                       length);
    }
    const jn_turn *turn = conversation->litertlm ? &conversation->litertlm->turns[index].said
                                                 : &conversation->history.items[index];
    const junco_message_info made = {.role = turn->role,
                                     .text = turn->text.count ? turn->text.items : "",
                                     .text_size = turn->text.count,
                                     .thought = turn->thought.count ? turn->thought.items : "",
                                     .thought_size = turn->thought.count,
                                     .tool_calls = turn->calls.items,
                                     .n_tool_calls = turn->calls.count,
                                     .n_images = turn->n_images,
                                     .n_clips = turn->n_clips};
    jn_struct_give(info, struct_size, &made, sizeof made);
    return JUNCO_OK;
}

junco_status junco_conversation_rewind(junco_conversation *conversation, size_t n_messages,
                                       junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    jn_lm_chat *chat = conversation->litertlm;
    if (chat) {
        jn_lm_chat_truncate(chat, jn_max(n_messages, chat->n_kept));
    } else {
        jn_history_truncate(&conversation->history, jn_max(n_messages, conversation->n_kept));
    }
    return JUNCO_OK;
}

junco_status junco_conversation_set_history(junco_conversation *conversation,
                                            const junco_message *const *messages, size_t n_messages,
                                            junco_error *error)
{
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_idle(conversation, error));
    for (size_t i = 0; i < n_messages; i++) {
        JN_REQUIRE(messages, error);
        JN_REQUIRE(messages[i], error);
    }
    return conversation->litertlm
               ? jn_lm_chat_replace(conversation->litertlm, messages, n_messages, error)
               : jn_history_replace(&conversation->history, conversation->n_kept, messages,
                                    n_messages, error);
}

junco_status junco_conversation_fork(junco_conversation **out, junco_conversation *conversation,
                                     junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(conversation, error);
    JN_TRY(jn_conversation_require_own(conversation, "forked", error));
    junco_conversation *fork = NULL;
    JN_TRY(junco_conversation_create(&fork, conversation->engine, &conversation->options, error));
    fork->n_kept = conversation->n_kept;
    junco_status status = jn_history_copy(&fork->history, &conversation->history, error);
    status = status == JUNCO_OK ? jn_cache_copy(&fork->cache, &conversation->cache, error) : status;
    if (status != JUNCO_OK) {
        junco_conversation_close(fork);
        return status;
    }
    *out = fork;
    return JUNCO_OK;
}
