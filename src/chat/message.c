#include "chat/message.h"

#include "base/error.h"
#include "base/utf8.h"
#include "chat/options.h"

#include <stdlib.h>

junco_status junco_message_create(junco_message **out, junco_role role, junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    if ((unsigned)role > JUNCO_ROLE_TOOL) {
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

junco_status jn_text_append(jn_bytes *to, const char *text, size_t size, junco_error *error)
{
    text = size ? text : "";
    if (size > JUNCO_MAX_MESSAGE_BYTES - to->count) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "a message may have at most %d bytes; shorten it",
                       JUNCO_MAX_MESSAGE_BYTES);
    }
    const size_t n_valid = jn_utf8_valid_size(text, size);
    if (n_valid != size) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "the text is not valid UTF-8 at byte %zu; convert it to UTF-8", n_valid);
    }
    return jn_bytes_append(to, text, size) ? JUNCO_OK : jn_fail_memory(error, "the message");
}

junco_status junco_message_add_text(junco_message *message, const char *text, size_t size,
                                    junco_error *error)
{
    JN_REQUIRE(message, error);
    if (size > 0) {
        JN_REQUIRE(text, error);
    }
    return jn_text_append(&message->text, text, size, error);
}

static junco_status require_assistant(const junco_message *message, const char *part,
                                      junco_error *error)
{
    return message->role == JUNCO_ROLE_ASSISTANT
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_ARGUMENT,
                         "only an assistant's message has %s; use JUNCO_ROLE_ASSISTANT", part);
}

junco_status junco_message_add_thought(junco_message *message, const char *text, size_t size,
                                       junco_error *error)
{
    JN_REQUIRE(message, error);
    if (size > 0) {
        JN_REQUIRE(text, error);
    }
    JN_TRY(require_assistant(message, "a thought", error));
    return jn_text_append(&message->thought, text, size, error);
}

junco_status junco_message_add_tool_call(junco_message *message, const char *name,
                                         const char *arguments, junco_error *error)
{
    JN_REQUIRE(message, error);
    JN_REQUIRE(name, error);
    JN_REQUIRE(arguments, error);
    JN_TRY(require_assistant(message, "tool calls", error));
    if (message->calls.count == JUNCO_MAX_TOOLS) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "a message may call at most %d tools; split it",
                       JUNCO_MAX_TOOLS);
    }
    JN_TRY(jn_check_tool_name(jn_str_from(name), error));
    jn_arena arena = {0};
    jn_value value;
    const junco_status status = jn_read_arguments(&arena, arguments, &value, error);
    jn_arena_free(&arena);
    JN_TRY(status);
    return jn_calls_add(&message->calls, name, arguments) ? JUNCO_OK
                                                          : jn_fail_memory(error, "the message");
}

void junco_message_close(junco_message *message)
{
    if (message) {
        for (size_t i = 0; i < message->n_attachments; i++) {
            free(message->attachments[i].picture.rgb);
            free(message->attachments[i].samples);
        }
        free(message->attachments);
        free(message->text.items);
        free(message->thought.items);
        jn_calls_free(&message->calls);
        free(message);
    }
}
