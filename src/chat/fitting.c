/* Which turns are dropped depends only on the history and the options, never on earlier replies, so
 * a conversation that is restored, or sent whole, sees what the original would. */
#include "chat/fitting.h"

#include "base/error.h"
#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

enum {
    STEPS_IN_CONTEXT = 4,
    MARKER_TOKENS = 5, /* about what a template puts around a message */
};

static uint64_t count_bytes(const jn_turn *turn)
{
    uint64_t n_bytes = turn->text.count + turn->thought.count;
    for (size_t i = 0; i < turn->calls.count; i++) {
        n_bytes += strlen(turn->calls.items[i].arguments);
    }
    return n_bytes;
}

static junco_status build(const junco_engine *engine, const jn_history *history,
                          jn_prompt_request request, jn_prompt *out, jn_prompt_end *end,
                          junco_error *error)
{
    uint64_t n_bytes = request.tools_bytes;
    for (size_t i = 0; i < history->count; i++) {
        n_bytes += count_bytes(&history->items[i]);
    }
    uint64_t claimed = 0;
    JN_TRY(jn_engine_claim_text(engine, n_bytes, &claimed, error));
    const junco_status status = jn_prompt_build(&engine->bundle, history, request, out, end, error);
    jn_runtime_yield(engine->runtime, &claimed, 0);
    return status;
}

/* The turns from `first` up to `end` are left out. Those before them have no media. */
typedef struct cut {
    size_t first;
    size_t end;
} cut;

static junco_status build_without(junco_conversation *c, cut left_out, jn_prompt_request request,
                                  jn_prompt *out, jn_prompt_end *end, junco_error *error)
{
    const jn_history *h = &c->history;
    const size_t n_dropped = left_out.end - left_out.first;
    jn_history view = *h;
    view.count -= n_dropped;
    view.items = calloc(h->count, sizeof *view.items);
    if (!view.items) {
        return jn_fail_memory(error, "the prompt");
    }
    for (size_t i = 0; i < view.count; i++) {
        view.items[i] = h->items[i < left_out.first ? i : i + n_dropped];
    }
    for (; view.n_exhibits > 0 && view.exhibits->turn < left_out.end; view.n_exhibits--) {
        view.exhibits++;
    }
    /* The prompt points into the exhibits themselves, so they are renumbered where they are. */
    for (size_t i = 0; i < view.n_exhibits; i++) {
        view.exhibits[i].turn -= n_dropped;
    }
    const junco_status status = build(c->engine, &view, request, out, end, error);
    for (size_t i = 0; i < view.n_exhibits; i++) {
        view.exhibits[i].turn += n_dropped;
    }
    free(view.items);
    return status;
}

static junco_status count_tokens(const junco_engine *engine, const char *text, size_t size,
                                 size_t *sum, junco_error *error)
{
    uint64_t claimed = 0;
    jn_tokens tokens = {0};
    JN_TRY(jn_engine_claim_text(engine, size, &claimed, error));
    const junco_status status = jn_tokenizer_encode(
        engine->bundle.tokenizer, (jn_marked){size ? text : "", NULL, size}, false, &tokens, error);
    *sum += tokens.count;
    free(tokens.items);
    jn_runtime_yield(engine->runtime, &claimed, 0);
    return status;
}

/* Thoughts do not count, since templates leave out all but the latest. */
static junco_status measure_turns(junco_conversation *c, junco_error *error)
{
    jn_history *h = &c->history;
    for (size_t i = 0, next = 0; i < h->count; i++) {
        jn_turn *turn = &h->items[i];
        size_t n = MARKER_TOKENS;
        for (; next < h->n_exhibits && h->exhibits[next].turn == i; next++) {
            n += h->exhibits[next].medium.n_tokens;
        }
        if (turn->n_tokens > 0) {
            continue;
        }
        JN_TRY(count_tokens(c->engine, turn->text.items, turn->text.count, &n, error));
        for (size_t j = 0; j < turn->calls.count; j++) {
            const char *arguments = turn->calls.items[j].arguments;
            JN_TRY(count_tokens(c->engine, arguments, strlen(arguments), &n, error));
        }
        turn->n_tokens = n;
    }
    return JUNCO_OK;
}

static void empty(jn_prompt *prompt)
{
    free(prompt->tokens.items);
    free(prompt->embeddings);
    free(prompt->media);
    *prompt = (jn_prompt){0};
}

/* A cut ends before a user's message, so that calls stay with their results. Only the first such
 * place in each step of the history is tried, and the last of all. The prompt's start, and so the
 * cache, then stays good until the history has grown by about a step. */
static junco_status build_fitting(junco_conversation *c, jn_prompt_request request,
                                  jn_generation *g, jn_prompt_end *end, junco_error *error)
{
    const jn_history *h = &c->history;
    const size_t context = c->cache.max_tokens;
    const size_t step = jn_divide_up(context, STEPS_IN_CONTEXT);
    const size_t n_for_reply = g->max_tokens < context ? jn_min(g->max_tokens, context / 2) : step;
    JN_TRY(measure_turns(c, error));
    size_t first = 0;
    while (first + 1 < h->count && h->items[first].role == JUNCO_ROLE_SYSTEM) {
        first++;
    }
    size_t last = first;
    uint64_t n_tokens = 0;
    for (size_t i = first; i < h->count; i++) {
        last = h->items[i].role == JUNCO_ROLE_USER ? i : last;
        n_tokens += h->items[i].n_tokens;
    }
    uint64_t n_before = 0;
    for (uint64_t i = first, next_step = 0; i < last; n_before += h->items[i++].n_tokens) {
        if (n_before < next_step || (i > first && h->items[i].role != JUNCO_ROLE_USER)) {
            continue;
        }
        next_step = (n_before / step + 1) * step;
        if (n_tokens - n_before > 2 * (uint64_t)context) { /* not worth rendering */
            continue;
        }
        JN_TRY(build_without(c, (cut){first, (size_t)i}, request, &g->prompt, end, error));
        if (g->prompt.tokens.count + n_for_reply <= context) {
            g->stats.n_dropped_messages = (size_t)i - first;
            return JUNCO_OK;
        }
        empty(&g->prompt);
    }
    g->stats.n_dropped_messages = last - first;
    return build_without(c, (cut){first, last}, request, &g->prompt, end, error);
}

junco_status jn_conversation_prompt(junco_conversation *c, jn_prompt_request request,
                                    jn_generation *generation, jn_prompt_end *end,
                                    junco_error *error)
{
    if (c->history.count == 0) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the conversation is empty; give it a message");
    }
    jn_history_tidy(&c->history);
    JN_TRY(c->options.flags & JUNCO_CONVERSATION_DROP_OLDEST
               ? build_fitting(c, request, generation, end, error)
               : build(c->engine, &c->history, request, &generation->prompt, end, error));
    if (c->history.items[c->history.count - 1].role != JUNCO_ROLE_TOOL) {
        c->cache.checkpoints.anchor = end->n_stable;
    }
    return JUNCO_OK;
}
