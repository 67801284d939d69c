/* A request's turns, as the engine's messages. */
#include "serve/serve.h"

#include "decode/decode.h"

#include <stdlib.h>
#include <string.h>

/* The message that is being made. */
typedef struct maker {
    server *sv;
    junco_message *message;
    char name[32]; /* such as "messages[2]" */
    claim held;    /* what all the messages so far hold */
    problem *p;
} maker;

static bool add_picture(maker *m, source *in, bool is_coarse)
{
    picture decoded;
    bool ok = decode_image(in, &decoded) &&
              set_claim(&m->held, m->held.bytes + 3 * decoded.width * decoded.height, in->name);
    if (ok) {
        junco_error error;
        const junco_image image =
            image_of(&decoded, is_coarse ? JUNCO_MIN_IMAGE_TOKENS : m->sv->s->max_image_tokens);
        ok = accepted(m->p, m->name, junco_message_add_image(m->message, &image, &error), &error);
    }
    free_picture(&decoded);
    return ok;
}

static bool take_samples(const clip *from, const float *samples, size_t n_frames)
{
    maker *m = from->user;
    junco_error error;
    return set_claim(&m->held, m->held.bytes + n_frames * sizeof *samples, m->name) &&
           accepted(m->p, m->name, add_piece(m->message, from, samples, n_frames, &error), &error);
}

static bool add_medium(maker *m, const part *medium)
{
    const bool is_image = medium->kind == IMAGE_PART;
    if (!(junco_engine_encoders(m->sv->open.engine) &
          (is_image ? JUNCO_ENCODER_VISION : JUNCO_ENCODER_AUDIO))) {
        return refuse_feature(m->p, m->name,
                              "%s has %s, for which the server has no encoder; start it with a "
                              "model that takes those, and its --mmproj",
                              m->name, is_image ? "an image" : "audio");
    }
    char name[64];
    snprintf(name, sizeof name, "%s in %s", is_image ? "an image" : "a clip", m->name);
    const size_t capacity = medium->size / 4 * 3 + 2;
    source in = {.name = name, .fd = -1, .has_ended = true, .held.from = m->held.from};
    bool ok = set_claim(&in.held, capacity, name);
    in.data = ok ? malloc(capacity) : NULL;
    ok = ok && (in.data || refuse_for_memory(m->p)) &&
         (decode_base64(medium->data, medium->size, in.data, &in.size) ||
          refuse_field(m->p, m->name, "%s is not valid base64; encode it again", name)) &&
         (is_image ? add_picture(m, &in, medium->is_coarse)
                   : decode_audio(&in, &(clip){.take = take_samples, .user = m}));
    close_source(&in);
    return ok;
}

static bool add_part(maker *m, const part *given)
{
    if (given->kind == IMAGE_PART || given->kind == AUDIO_PART) {
        return add_medium(m, given);
    }
    if (!set_claim(&m->held, m->held.bytes + 2 * (uint64_t)given->size, m->name)) {
        return false;
    }
    junco_error error;
    const junco_status status =
        given->kind == CALL_PART
            ? junco_message_add_tool_call(m->message, given->name, given->data, &error)
        : given->kind == THOUGHT_PART
            ? junco_message_add_thought(m->message, given->data, given->size, &error)
            : junco_message_add_text(m->message, given->data, given->size, &error);
    return accepted(m->p, m->name, status, &error);
}

static bool make_message(maker *m, const turn *t, junco_message **out)
{
    junco_error error;
    snprintf(m->name, sizeof m->name, "messages[%zu]", t->index);
    bool ok = accepted(m->p, m->name, junco_message_create(out, t->role, &error), &error);
    m->message = *out;
    for (size_t i = 0; ok && i < t->n_parts; i++) {
        ok = add_part(m, &t->parts[i]);
    }
    return ok;
}

bool set_messages(server *sv, junco_conversation *conversation, const api_request *q, problem *p)
{
    junco_message **messages = calloc(q->n_turns, sizeof *messages);
    if (!messages) {
        return refuse_for_memory(p);
    }
    maker m = {.sv = sv, .held.from = &sv->open.memory, .p = p};
    complaint heard = {""};
    divert_failures(&heard);
    bool ok = true;
    for (size_t i = 0; ok && i < q->n_turns; i++) {
        ok = make_message(&m, &q->turns[i], &messages[i]);
    }
    divert_failures(NULL);
    if (!ok && !p->status) {
        (void)(strstr(heard.line, "memory") /* the decoders give a sentence, and no status */
                   ? refuse(p, 503, "out_of_memory", "%s", heard.line)
                   : refuse_field(p, m.name, "%s", heard.line));
    }
    junco_error error;
    ok = ok &&
         accepted(p, "messages",
                  junco_conversation_set_history(
                      conversation, (const junco_message *const *)messages, q->n_turns, &error),
                  &error);
    for (size_t i = 0; i < q->n_turns; i++) {
        junco_message_close(messages[i]);
    }
    free(messages);
    end_claim(&m.held);
    return ok;
}
