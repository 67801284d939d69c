/* Perplexity as llama.cpp's llama-perplexity defines it, so that the figures can be compared: the
 * text is cut into windows, and only the second half of each is scored. */
#include "cli.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_WINDOW = 512, MIN_TOKENS = 4 };

typedef struct score {
    const junco_token *window;
    size_t n_vocab;
    size_t n_scored;
    double sum, sum_squares; /* of each token's negative log probability */
} score;

static void add_token(void *user, size_t index, const float *logits)
{
    score *s = user;
    float largest = logits[0];
    for (size_t i = 1; i < s->n_vocab; i++) {
        largest = logits[i] > largest ? logits[i] : largest;
    }
    double total = 0;
    for (size_t i = 0; i < s->n_vocab; i++) {
        total += expf(logits[i] - largest);
    }
    const double surprise = log(total) - (logits[s->window[index + 1]] - largest);
    s->sum += surprise;
    s->sum_squares += surprise * surprise;
    s->n_scored++;
}

static bool measure(const settings *s, const session *open, junco_token *ids, size_t n_ids)
{
    if (n_ids < MIN_TOKENS) {
        return complain("the text has %zu tokens; give one with at least %d", n_ids, MIN_TOKENS);
    }
    const junco_model_info *model = junco_engine_model(open->engine);
    const size_t size =
        n_ids < s->conversation.context_tokens ? n_ids : s->conversation.context_tokens;
    const size_t n_windows = n_ids / size < s->max_windows ? n_ids / size : s->max_windows;
    score total = {.n_vocab = model->n_vocab};
    junco_prefill_options options;
    junco_prefill_options_init(&options, sizeof options);
    options.n_logits = size - 1 - size / 2;
    options.on_logits = add_token;
    options.user = &total;
    for (size_t i = 0; i < n_windows; i++) {
        junco_error error;
        junco_token *window = ids + i * size;
        window[0] = model->bos_token >= 0 ? model->bos_token : window[0];
        total.window = window;
        if (!succeeded(junco_conversation_reset(open->conversation, &error), &error) ||
            !succeeded(
                junco_conversation_prefill(open->conversation, window, size - 1, &options, &error),
                &error)) {
            return false;
        }
        if (isatty(STDERR_FILENO)) {
            fprintf(stderr, "\rwindow %zu of %zu%s", i + 1, n_windows,
                    i + 1 == n_windows ? "\r\033[K" : "");
        }
    }
    const double n = (double)total.n_scored;
    const double mean = total.sum / n;
    const double uncertainty =
        exp(mean) * sqrt(fmax(0, total.sum_squares / n - mean * mean) / fmax(1, n - 1));
    if (s->json) {
        printf("{\"scored_tokens\": %zu, \"windows\": %zu, \"window_tokens\": %zu", total.n_scored,
               n_windows, size);
        json_field("perplexity", exp(mean));
        json_field("standard_error", uncertainty);
        json_placement(open->engine);
        puts("}");
    } else {
        printf("perplexity %.4f +/- %.4f (%zu tokens scored, in %zu window%s of %zu)\n", exp(mean),
               uncertainty, total.n_scored, n_windows, n_windows == 1 ? "" : "s", size);
    }
    return true;
}

bool perplexity_command(const settings *s)
{
    settings sized = *s;
    sized.conversation.context_tokens =
        s->conversation.context_tokens ? s->conversation.context_tokens : DEFAULT_WINDOW;
    junco_error error;
    session open = {0};
    text input = {0};
    junco_token *ids = NULL;
    size_t n_ids = 0;
    claim held = {.from = &open.memory};
    bool ok = open_session(&open, &sized) &&
              read_text(s->file, JUNCO_MAX_TEXT_BYTES, &open.memory, &input) &&
              set_claim(&held, BYTES_TO_TOKENIZE * (uint64_t)input.size, "the text") &&
              succeeded(junco_engine_tokenize(open.engine, input.data, input.size,
                                              JUNCO_TOKENIZE_BOS, &ids, &n_ids, &error),
                        &error);
    free_text(&input);
    ok = ok && set_claim(&held, n_ids * sizeof *ids, "the text") &&
         measure(&sized, &open, ids, n_ids);
    junco_free(ids);
    close_session(&open);
    return ok;
}
