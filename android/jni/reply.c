/* Starting a reply, and running it into a ring. */
#include "bridge.h"
#include "ring.h"

#include <string.h>

enum { N_FLOATS = 6 };
enum { TOOL_NAME = 254, TOOL_ARGUMENTS = 255 }; /* the pieces of a call, which come before it */

static bool read_options(JNIEnv *env, jfloatArray sampling, junco_reply_options *o)
{
    float floats[N_FLOATS];
    (*env)->GetFloatArrayRegion(env, sampling, 0, N_FLOATS, floats);
    if ((*env)->ExceptionCheck(env)) {
        return false;
    }
    o->temperature = floats[0];
    o->top_p = floats[1];
    o->min_p = floats[2];
    o->presence_penalty = floats[3];
    o->frequency_penalty = floats[4];
    o->repetition_penalty = floats[5];
    return true;
}

NATIVE(jlong, startReply, jlong conversation, jlong message, jobject tokens, jint n_tokens,
       jint max_tokens, jbyteArray stop_strings, jint n_stop_strings, jlong seed, jint top_k,
       jfloatArray sampling, jint thinking, jint flags, jbyteArray schema, jbyteArray tools,
       jint tool_choice, jbyteArray required_tool)
{
    junco_reply_options o;
    junco_reply_options_init(&o, sizeof o);
    junco_reply *reply = NULL;
    bytes words[4] = {{0}};
    if (read_options(env, sampling, &o) && borrow(env, stop_strings, &words[0]) &&
        borrow(env, schema, &words[1]) && borrow(env, tools, &words[2]) &&
        borrow(env, required_tool, &words[3])) {
        const char *stops[JUNCO_MAX_STOP_STRINGS];
        split_strings(words[0].data, n_stop_strings, stops, COUNT(stops));
        o.stop_strings = stops;
        o.n_stop_strings = (size_t)n_stop_strings;
        o.max_tokens = (size_t)max_tokens;
        o.seed = (uint64_t)seed;
        o.top_k = top_k;
        o.thinking = (junco_thinking)thinking;
        o.flags = (uint32_t)flags;
        o.schema = words[1].data;
        o.tools = words[2].data;
        o.required_tool = words[3].data;
        o.tool_choice = (junco_tool_choice)tool_choice;

        junco_error error;
        junco_conversation *c = pointer_of(conversation);
        const junco_status status =
            tokens ? junco_conversation_complete(&reply, c, address_of(env, tokens),
                                                 (size_t)n_tokens, &o, &error)
                   : junco_conversation_send(&reply, c, pointer_of(message), &o, &error);
        (void)succeeded(env, owner, status, &error);
    }
    for (size_t i = 0; i < COUNT(words); i++) {
        give_back(env, &words[i]);
    }
    return handle_of(reply);
}

NATIVE(void, readAhead, jlong conversation, jlong message, jint thinking, jbyteArray tools)
{
    bytes declared;
    if (borrow(env, tools, &declared)) {
        junco_error error;
        junco_reply_options o;
        junco_reply_options_init(&o, sizeof o);
        o.thinking = (junco_thinking)thinking;
        o.tools = declared.data;
        const junco_status status = junco_conversation_read_ahead(pointer_of(conversation),
                                                                  pointer_of(message), &o, &error);
        give_back(env, &declared);
        (void)succeeded(env, owner, status, &error);
    }
}

static void write_pair(ring *r, junco_event_kind kind, size_t first, size_t second)
{
    const int32_t pair[] = {(int32_t)first, (int32_t)second};
    ring_write(r, kind, pair, sizeof pair);
}

static void write_event(ring *r, const junco_event *e)
{
    const junco_reply_stats *s = e->stats;
    switch (e->kind) {
    case JUNCO_EVENT_ENCODE:
        write_pair(r, e->kind, s->n_image_tokens, s->n_audio_tokens);
        break;
    case JUNCO_EVENT_PREFILL:
        write_pair(r, e->kind, s->n_cached_tokens + s->n_prefilled_tokens, s->n_prompt_tokens);
        break;
    case JUNCO_EVENT_TOKEN:
        ring_write(r, e->kind, &e->token, sizeof e->token);
        break;
    case JUNCO_EVENT_THOUGHT:
    case JUNCO_EVENT_TEXT:
        ring_write_text(r, e->kind, e->text, e->text_size);
        break;
    case JUNCO_EVENT_TOOL_CALL:
        ring_write_text(r, TOOL_NAME, e->tool_name, strlen(e->tool_name));
        ring_write_text(r, TOOL_ARGUMENTS, e->text, e->text_size);
        ring_write(r, e->kind, "", 0);
        break;
    default:
        break;
    }
}

NATIVE(jbyteArray, runReply, jlong reply, jobject memory, jboolean pauses_at_text)
{
    ring *r = address_of(env, memory);
    junco_error error;
    const junco_event *event = NULL;
    do {
        if (!succeeded(env, owner, junco_reply_next(pointer_of(reply), &event, &error), &error)) {
            return NULL;
        }
        write_event(r, event);
    } while (event->kind != JUNCO_EVENT_END && !(pauses_at_text && event->text_size));
    const junco_reply_stats *s = event->stats;
    const jlong numbers[] = {s->finish,
                             (jlong)s->seed,
                             (jlong)s->n_prompt_tokens,
                             (jlong)s->n_cached_tokens,
                             (jlong)s->n_prefilled_tokens,
                             (jlong)s->n_generated_tokens,
                             (jlong)s->n_image_tokens,
                             (jlong)s->n_audio_tokens,
                             bits_of(s->image_seconds + s->audio_seconds),
                             bits_of(s->prefill_seconds),
                             bits_of(s->first_token_seconds),
                             bits_of(s->decode_seconds),
                             (jlong)s->n_dropped_messages,
                             (jlong)s->n_drafted_tokens,
                             (jlong)s->n_accepted_tokens};
    return new_record(env, numbers, COUNT(numbers), NULL, 0);
}

NATIVE(void, closeReply, jlong reply)
{
    junco_reply_close(pointer_of(reply));
}
