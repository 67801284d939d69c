/* LiteRT-LM takes no ids, so its benchmark times greedy replies, and reports the tokens they had.
 */
#include "litertlm.h"

#include <stdlib.h>
#include <string.h>

bool names_litertlm(const char *path)
{
    junco_inspection *inspection = NULL;
    const bool is_one = junco_inspection_open(&inspection, path, NULL) == JUNCO_OK &&
                        strcmp(junco_inspection_model(inspection)->format, "litertlm") == 0;
    junco_inspection_close(inspection);
    return is_one;
}

/* The prompt opens with `mark`, since the library may reuse what it shares with the one before. */
static bool time_reply(const session *open, size_t mark, size_t n_words, size_t max_tokens,
                       junco_reply_stats *stats)
{
    static const char word[] = " very";
    static const char request[] = " long story.";
    const size_t room = 32 + n_words * (sizeof word - 1) + sizeof request;
    char *prompt = malloc(room);
    if (!prompt) {
        return complain("out of memory for the prompt");
    }
    size_t size = (size_t)snprintf(prompt, room, "%03zu. Tell me a", mark);
    for (size_t i = 0; i <= n_words; i++) {
        size += (size_t)snprintf(prompt + size, room - size, "%s", i < n_words ? word : request);
    }
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.temperature = 0;
    options.max_tokens = max_tokens;
    junco_error error;
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    bool ok = succeeded(junco_conversation_reset(open->conversation, &error), &error) &&
              succeeded(junco_conversation_send_text(&reply, open->conversation, prompt, &options,
                                                     &error),
                        &error);
    while (ok && (!event || event->kind != JUNCO_EVENT_END)) {
        ok = succeeded(junco_reply_next(reply, &event, &error), &error);
    }
    *stats = ok ? *event->stats : (junco_reply_stats){0};
    junco_reply_close(reply);
    free(prompt);
    return ok;
}

/* Two short replies warm the model up, and tell how many words make a prompt of that length. */
static bool count_words(const session *open, size_t n_tokens, size_t *n_words)
{
    enum { N_TRIED = 8 };
    junco_reply_stats bare;
    junco_reply_stats longer;
    if (!time_reply(open, 0, 0, 2, &bare) || !time_reply(open, 1, N_TRIED, 2, &longer)) {
        return false;
    }
    const size_t least = bare.n_prompt_tokens;
    *n_words = n_tokens > least && longer.n_prompt_tokens > least
                   ? (n_tokens - least) * N_TRIED / (longer.n_prompt_tokens - least)
                   : 0;
    return true;
}

static double rate(double n_tokens, double seconds)
{
    return n_tokens > 0 && seconds > 0 ? n_tokens / seconds : 0;
}

static bool time_replies(const settings *s, const session *open)
{
    double prefill[MAX_REPEATS];
    double decode[MAX_REPEATS];
    size_t n_words = 0;
    size_t n_prefilled = SIZE_MAX;
    size_t n_decoded = SIZE_MAX;
    if (!count_words(open, s->n_prefill, &n_words)) {
        return false;
    }
    for (size_t i = 0; i < s->n_repeats; i++) {
        junco_reply_stats stats;
        if (!time_reply(open, i + 2, n_words, s->n_decode + 1, &stats)) {
            return false;
        }
        const size_t n_later = stats.n_generated_tokens - (stats.n_generated_tokens > 0);
        prefill[i] = rate((double)stats.n_prefilled_tokens, stats.prefill_seconds);
        decode[i] = rate((double)n_later, stats.decode_seconds);
        n_prefilled =
            stats.n_prefilled_tokens < n_prefilled ? stats.n_prefilled_tokens : n_prefilled;
        n_decoded = n_later < n_decoded ? n_later : n_decoded;
    }
    if (s->json) {
        putchar('{');
        json_memory(open->engine);
        printf(", \"prefill_tokens\": %zu, \"decode_tokens\": %zu, ", n_prefilled, n_decoded);
        json_engine(open->engine);
        json_field("prefill_tok_s", median(prefill, s->n_repeats));
        json_field("decode_tok_s", median(decode, s->n_repeats));
        puts("}");
        return true;
    }
    const size_t n_threads = junco_engine_describe(open->engine)->n_threads;
    printf("%s LiteRT-LM, %zu thread%s\n", devices_used(open->engine).text, n_threads,
           n_threads == 1 ? "" : "s");
    printf("prefill %5zu tokens %9.2f tok/s\n", n_prefilled, median(prefill, s->n_repeats));
    printf("decode  %5zu tokens %9.2f tok/s%s\n", n_decoded, median(decode, s->n_repeats),
           n_decoded < s->n_decode ? "  (a reply ended there)" : "");
    return true;
}

bool bench_litertlm(const settings *s)
{
    if (s->depth || s->sustained_seconds > 0) {
        return complain("a .litertlm model is timed only by whole replies; leave out --depth and "
                        "--sustained");
    }
    session open = {0};
    const bool ok = open_session(&open, s) && time_replies(s, &open);
    close_session(&open);
    return ok;
}
