/* Times passes that verify drafts beside passes of one token. They take turns, a few at a time, so
 * that both see the same depth and the same machine. */
#include "cli.h"

enum { N_TURNS = 4, TURN_PASSES = 4, N_PASSES = N_TURNS * TURN_PASSES };

size_t verifying_tokens(const settings *s)
{
    return s->n_verified ? (s->n_verified + 1) * N_TURNS * (TURN_PASSES + 1) : 0;
}

/* All but the last draft are accepted, so each pass has both kinds of the one before to settle. */
static bool run_pass(junco_conversation *conversation, const junco_token **ids, size_t n_drafts)
{
    junco_error error;
    size_t n_tried = 0;
    const junco_token *tokens = *ids;
    bool ok = succeeded(junco_conversation_decode_ahead(conversation, tokens[0], tokens + 1,
                                                        n_drafts, &n_tried, &error),
                        &error);
    if (ok && n_tried < n_drafts) {
        return complain("only %zu tokens can be verified at once here; that needs all of decode on "
                        "the CPU, and room in --memory and --chunk",
                        n_tried + 1);
    }
    for (size_t i = 1; ok && i < n_drafts; i++) {
        ok = succeeded(junco_conversation_decode(conversation, tokens[i], &error), &error);
    }
    *ids += n_drafts + 1;
    return ok;
}

/* The first pass settles the other kind's, and is not timed. */
static bool take_turn(junco_conversation *conversation, const junco_token **ids, size_t n_drafts,
                      double seconds[TURN_PASSES])
{
    bool ok = run_pass(conversation, ids, n_drafts);
    for (size_t i = 0; ok && i < TURN_PASSES; i++) {
        const double start = now_seconds();
        ok = run_pass(conversation, ids, n_drafts);
        seconds[i] = now_seconds() - start;
    }
    return ok;
}

bool time_verifying(const settings *s, const session *open, const junco_token *ids, verifying *out)
{
    junco_conversation *c = open->conversation;
    double alone[MAX_REPEATS * N_PASSES];
    double together[MAX_REPEATS * N_PASSES];
    size_t n = 0;
    bool ok = true;
    for (size_t repeat = 0; ok && repeat < s->n_repeats; repeat++) {
        junco_error error;
        const junco_token *next = ids + s->depth;
        ok = succeeded(junco_conversation_reset(c, &error), &error) &&
             succeeded(junco_conversation_prefill(c, ids, s->depth, NULL, &error), &error);
        for (size_t turn = 0; ok && turn < N_TURNS; turn++, n += TURN_PASSES) {
            ok = take_turn(c, &next, 0, alone + n) &&
                 take_turn(c, &next, s->n_verified - 1, together + n);
        }
    }
    if (ok) {
        *out = (verifying){median(together, n), median(alone, n)};
    }
    return ok;
}
