/* Reading, changing, saving and restoring a conversation's history. */
#include "bridge.h"

NATIVE(jint, countMessages, jlong conversation)
{
    return (jint)junco_conversation_length(pointer_of(conversation));
}

static bool look_up(JNIEnv *env, jclass owner, jlong conversation, jint index,
                    junco_message_info *info)
{
    junco_error error;
    const junco_status status = junco_conversation_message(pointer_of(conversation), (size_t)index,
                                                           info, sizeof *info, &error);
    return succeeded(env, owner, status, &error);
}

NATIVE(jbyteArray, message, jlong conversation, jint index)
{
    junco_message_info m;
    if (!look_up(env, owner, conversation, index, &m)) {
        return NULL;
    }
    const char *strings[2 * JUNCO_MAX_TOOLS];
    const size_t n = m.n_tool_calls < JUNCO_MAX_TOOLS ? m.n_tool_calls : JUNCO_MAX_TOOLS;
    for (size_t i = 0; i < n; i++) {
        strings[2 * i] = m.tool_calls[i].name;
        strings[2 * i + 1] = m.tool_calls[i].arguments;
    }
    const jlong numbers[] = {(jlong)n, m.role, (jlong)m.n_images, (jlong)m.n_clips};
    return new_record(env, numbers, COUNT(numbers), strings, 2 * n);
}

NATIVE(jbyteArray, messageText, jlong conversation, jint index, jboolean is_thought)
{
    junco_message_info m;
    if (!look_up(env, owner, conversation, index, &m)) {
        return NULL;
    }
    return is_thought ? new_bytes(env, m.thought, m.thought_size)
                      : new_bytes(env, m.text, m.text_size);
}

NATIVE(void, rewind, jlong conversation, jint n_messages)
{
    junco_error error;
    const junco_status status =
        junco_conversation_rewind(pointer_of(conversation), (size_t)n_messages, &error);
    (void)succeeded(env, owner, status, &error);
}

NATIVE(void, setHistory, jlong conversation, jlongArray messages)
{
    _Static_assert(sizeof(jlong) == sizeof(junco_message *), "the handles are read as pointers");
    const size_t n = (size_t)(*env)->GetArrayLength(env, messages);
    jlong *handles = (*env)->GetLongArrayElements(env, messages, NULL);
    if (handles) {
        junco_error error;
        const junco_status status = junco_conversation_set_history(
            pointer_of(conversation), (const junco_message *const *)handles, n, &error);
        (*env)->ReleaseLongArrayElements(env, messages, handles, JNI_ABORT);
        (void)succeeded(env, owner, status, &error);
    }
}

NATIVE(jlong, fork, jlong conversation)
{
    junco_error error;
    junco_conversation *twin = NULL;
    (void)succeeded(env, owner, junco_conversation_fork(&twin, pointer_of(conversation), &error),
                    &error);
    return handle_of(twin);
}

NATIVE(void, save, jlong conversation, jbyteArray path)
{
    bytes name;
    if (borrow(env, path, &name)) {
        junco_error error;
        const junco_status status =
            junco_conversation_save(pointer_of(conversation), name.data, &error);
        give_back(env, &name);
        (void)succeeded(env, owner, status, &error);
    }
}

NATIVE(jbyteArray, restore, jlong conversation, jbyteArray path)
{
    bytes name;
    junco_error error;
    junco_restored r;
    if (!borrow(env, path, &name)) {
        return NULL;
    }
    const junco_status status =
        junco_conversation_restore(pointer_of(conversation), name.data, &r, sizeof r, &error);
    give_back(env, &name);
    if (!succeeded(env, owner, status, &error)) {
        return NULL;
    }
    const jlong numbers[] = {(jlong)r.n_messages, (jlong)r.n_cached_tokens};
    return new_record(env, numbers, COUNT(numbers), &(const char *){r.reason}, 1);
}
