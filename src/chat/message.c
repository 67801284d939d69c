#include "chat/message.h"

#include "base/error.h"
#include "base/utf8.h"
#include "chat/options.h"

#include <stdlib.h>

junco_status junco_message_create(junco_message **out, junco_role role, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    if (role != JUNCO_ROLE_SYSTEM && role != JUNCO_ROLE_USER && role != JUNCO_ROLE_ASSISTANT) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%d is not a role; use a JUNCO_ROLE_ value",
                       (int)role);
    }
    *out = calloc(1, sizeof **out);
    if (!*out) {
        return jn_fail_memory(error, "the message");
    }
    (*out)->role = role;
    return JUNCO_OK;
}

junco_status junco_message_add_text(junco_message *message, const char *text, size_t size,
                                    junco_error *error)
{
    JN_REQUIRE(message, error);
    text = size ? text : "";
    JN_REQUIRE(text, error);
    if (size > JUNCO_MAX_MESSAGE_BYTES - message->text.count) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "a message may have at most %d bytes; shorten it",
                       JUNCO_MAX_MESSAGE_BYTES);
    }
    const size_t n_valid = jn_utf8_valid_size(text, size);
    if (n_valid != size) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "the text is not valid UTF-8 at byte %zu; convert it to UTF-8", n_valid);
    }
    return jn_bytes_append(&message->text, text, size) ? JUNCO_OK
                                                       : jn_fail_memory(error, "the message");
}

static void empty(junco_message *message)
{
    free(message->text.items);
    free(message->thought.items);
}

void junco_message_close(junco_message *message)
{
    if (message) {
        empty(message);
        free(message);
    }
}

junco_status jn_history_add(jn_history *history, junco_role role, const char *text, size_t size,
                            junco_error *error)
{
    junco_message *items =
        jn_grow(history->items, &history->capacity, history->count + 1, sizeof *items);
    if (!items) {
        return jn_fail_memory(error, "the conversation");
    }
    history->items = items;
    items[history->count] = (junco_message){.role = role};
    JN_TRY(junco_message_add_text(&items[history->count], text, size, error));
    history->count++;
    return JUNCO_OK;
}

void jn_history_truncate(jn_history *history, size_t count)
{
    while (history->count > count) {
        empty(&history->items[--history->count]);
    }
}

void jn_history_free(jn_history *history)
{
    jn_history_truncate(history, 0);
    free(history->items);
}
