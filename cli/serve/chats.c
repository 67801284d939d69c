/* The conversations whose caches are kept between requests. Hashes only choose among them: the
 * engine compares the tokens, so a wrong choice costs time and changes no answer. */
#include "serve/serve.h"

#include "litertlm.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_CHATS = 4, USUAL_CONTEXT_TOKENS = 8192, LEAST_CONTEXT_TOKENS = 512 };

/* Halves the default context as the engine would, but once, so that every chat has the same. */
static junco_status plan_chat(chats *c, bool may_shrink, junco_plan *plan, junco_error *error)
{
    size_t *n_tokens = &c->options.context_tokens;
    if (*n_tokens == 0) {
        const size_t n_trained = junco_engine_model(c->engine)->trained_context_tokens;
        *n_tokens =
            n_trained && n_trained < USUAL_CONTEXT_TOKENS ? n_trained : USUAL_CONTEXT_TOKENS;
    }
    junco_plan_options options;
    junco_plan_options_init(&options, sizeof options);
    for (;; *n_tokens /= 2) {
        junco_conversation_options idle = c->options;
        idle.flags |= JUNCO_CONVERSATION_NO_SPECULATION; /* drafts take what the chats leave */
        options.conversation = &idle;
        const junco_status status =
            junco_engine_plan(c->engine, &options, plan, sizeof *plan, error);
        if (status != JUNCO_ERR_MEMORY || !may_shrink || *n_tokens <= LEAST_CONTEXT_TOKENS) {
            return status;
        }
    }
}

/* How many full chats fit, if the first takes `first_bytes` with the model. */
static uint64_t count_fitting(const junco_plan *plan, uint64_t first_bytes)
{
    const uint64_t spare = plan->budget_bytes > first_bytes ? plan->budget_bytes - first_bytes : 0;
    return 1 + spare / (plan->cache_bytes + plan->scratch_bytes + 1);
}

bool open_chats(chats *out, const settings *s, const session *open)
{
    *out = (chats){.engine = open->engine,
                   .options = s->conversation,
                   .capacity = s->n_chats ? s->n_chats : 1};
    if (is_litertlm(open->engine)) {
        return true;
    }
    junco_plan plan;
    junco_error error;
    const bool is_firm = is_promised(&open->memory);
    const junco_status status =
        plan_chat(out, is_firm && !s->conversation.context_tokens, &plan, &error);
    if (status != JUNCO_OK) {
        return (status == JUNCO_ERR_MEMORY && !is_firm) ||
               (status == JUNCO_ERR_MEMORY
                    ? complain("requests take %s of --memory (see --max-body), and of the rest, %s",
                               size_label(open->memory.claimed_bytes).text, error.message)
                    : succeeded(status, &error));
    }
    if (!s->n_chats) { /* unasked, idle caches never push weights out of memory */
        const uint64_t n_fitting = count_fitting(&plan, plan.peak_rss_bytes);
        out->capacity = n_fitting < USUAL_CHATS ? (size_t)n_fitting : USUAL_CHATS;
        return true;
    }
    const uint64_t n_fitting = count_fitting(&plan, plan.smallest_budget_bytes);
    return !is_firm || s->n_chats <= n_fitting ||
           complain("--memory has room for %zu chats of %zu tokens, not %zu; raise it, or lower "
                    "--chats or --ctx",
                    (size_t)n_fitting, out->options.context_tokens, s->n_chats);
}

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001B3);
    }
    return hash;
}

/* Every completion has the same single mark, so they share a conversation. Thoughts are left out,
 * as many clients drop them from older messages. */
static kept_chat mark_request(const api_request *q)
{
    kept_chat marked = {.n_marks = q->n_turns ? q->n_turns : 1};
    marked.marks = calloc(marked.n_marks, sizeof *marked.marks);
    uint64_t hash = mix(UINT64_C(0xCBF29CE484222325), q->tools, q->tools ? strlen(q->tools) : 0);
    for (size_t i = 0; marked.marks && i < q->n_turns; i++) {
        const turn *t = &q->turns[i];
        hash = mix(hash, &t->role, sizeof t->role);
        for (const part *at = t->parts; at < t->parts + t->n_parts; at++) {
            hash = at->kind == THOUGHT_PART ? hash : mix(hash, at->data, at->size);
        }
        marked.marks[i] = hash;
    }
    return marked;
}

/* Two for each message in common, and one more if the request carries on from all of them. */
static size_t likeness(const kept_chat *kept, const kept_chat *wanted)
{
    size_t n = 0;
    while (n < kept->n_marks && n < wanted->n_marks && kept->marks[n] == wanted->marks[n]) {
        n++;
    }
    return 2 * n + (n > 0 && n == kept->n_marks);
}

static void forget(kept_chat *kept)
{
    junco_conversation_close(kept->conversation);
    free(kept->marks);
    *kept = (kept_chat){0};
}

bool close_chats(chats *c, const junco_conversation *spared)
{
    bool had_any = false;
    for (kept_chat *at = c->kept; at < c->kept + c->capacity; at++) {
        if (at->conversation && at->conversation != spared) {
            forget(at);
            had_any = true;
        }
    }
    return had_any;
}

/* It starts as a copy of `like`, if there is one and memory allows. */
static bool start_chat(chats *c, kept_chat *place, const kept_chat *like, problem *p)
{
    forget(place);
    if (like &&
        junco_conversation_fork(&place->conversation, like->conversation, NULL) == JUNCO_OK) {
        return true;
    }
    junco_error error;
    junco_status status = JUNCO_OK;
    do {
        status = junco_conversation_create(&place->conversation, c->engine, &c->options, &error);
    } while (status == JUNCO_ERR_MEMORY && close_chats(c, NULL));
    return accepted(p, "", status, &error);
}

/* A request that departs from the likest chat may be another one with the same beginning, such as a
 * system prompt. So it gets a copy, in the place of the chat that has been idle longest. */
junco_conversation *choose_chat(chats *c, const api_request *q, problem *p)
{
    kept_chat wanted = mark_request(q);
    if (!wanted.marks) {
        (void)refuse_for_memory(p);
        return NULL;
    }
    kept_chat *likest = NULL;
    kept_chat *idlest = c->kept;
    size_t best = 0;
    for (kept_chat *at = c->kept; at < c->kept + c->capacity; at++) {
        const size_t score = likeness(at, &wanted);
        likest = score > best ? at : likest;
        best = score > best ? score : best;
        idlest = at->last_use < idlest->last_use ? at : idlest;
    }
    kept_chat *place = likest && best % 2 ? likest : idlest;
    if (place != likest && !start_chat(c, place, likest, p)) {
        free(wanted.marks);
        return NULL;
    }
    free(place->marks);
    wanted.conversation = place->conversation;
    wanted.last_use = ++c->n_uses;
    *place = wanted;
    return place->conversation;
}
