/* `junco bench --sustained`: speed and heat over minutes. Every pass decodes the same tokens at the
 * same depth, so that a change in speed is the device's and not the context's. */
#include "cli.h"

#include <math.h>

enum { MAX_INTERVALS = 30, BAR_WIDTH = 20 };

typedef struct sample {
    double seconds; /* from the start to the interval's end */
    size_t n_tokens;
    double decode_seconds; /* rests included, but not filling the context to its depth */
    junco_heat heat;
} sample;

typedef struct trial {
    const settings *s;
    const session *open;
    const junco_token *ids;
    FILE *plot;
    size_t n_decoded;
    sample samples[MAX_INTERVALS];
    size_t n_samples;
} trial;

static double speed(const sample *x)
{
    return (double)x->n_tokens / x->decode_seconds;
}

static void print_bar(FILE *plot, double share)
{
    const long n_filled = lround(fmin(fmax(share, 0), 1) * BAR_WIDTH);
    fputs(" |", plot);
    for (long i = 0; i < BAR_WIDTH; i++) {
        fputc(i < n_filled ? '#' : ' ', plot);
    }
    fputc('|', plot);
}

static label time_label(double seconds)
{
    label out;
    snprintf(out.text, sizeof out.text, "%ld:%02ld", lround(seconds) / 60, lround(seconds) % 60);
    return out;
}

static void print_heading(const trial *t, const junco_heat *heat)
{
    print_setup(t->plot, t->s, t->open);
    if (*heat->source) {
        fprintf(t->plot, "pacing is %s; headroom is from %s, and 1 is severe throttling\n",
                t->s->no_pacing ? "off" : "on", heat->source);
    } else {
        fputs("this device gives no temperature, so there is no headroom to show or pace by\n",
              t->plot);
    }
    fprintf(t->plot, "%7s %9s %*s %5s%s\n", "time", "tok/s", BAR_WIDTH + 2, "", "duty",
            *heat->source ? "  headroom" : "");
    fflush(t->plot);
}

/* The first interval's speed fills four fifths of its bar. */
static void print_sample(const trial *t, const sample *x)
{
    fprintf(t->plot, "%7s %9.2f", time_label(x->seconds).text, speed(x));
    print_bar(t->plot, 0.8 * speed(x) / speed(t->samples));
    fprintf(t->plot, " %4.0f%%", 100 * x->heat.duty);
    if (!isnan(x->heat.headroom)) {
        fprintf(t->plot, " %9.2f", x->heat.headroom);
        print_bar(t->plot, x->heat.headroom);
    }
    fputc('\n', t->plot);
    fflush(t->plot);
}

static const sample *slowest(const trial *t)
{
    const sample *found = t->samples;
    for (const sample *x = t->samples; x < t->samples + t->n_samples; x++) {
        found = speed(x) < speed(found) ? x : found;
    }
    return found;
}

static void print_summary(const trial *t)
{
    const sample *last = &t->samples[t->n_samples - 1];
    const sample *worst = slowest(t);
    fprintf(t->plot, "first %.2f tok/s, last %.2f (%.0f%% of the first), slowest %.2f at %s\n",
            speed(t->samples), speed(last), 100 * speed(last) / speed(t->samples), speed(worst),
            time_label(worst->seconds).text);
}

static void print_json(const trial *t, const char *heat_source)
{
    putchar('{');
    json_memory(t->open->engine);
    printf(", \"decode_tokens\": %zu, \"depth\": %zu, \"pacing\": %s, \"heat_source\": \"%s\", "
           "\"interrupted\": %s, ",
           t->s->n_decode, t->s->depth, t->s->no_pacing ? "false" : "true", heat_source,
           is_interrupted() ? "true" : "false");
    json_engine(t->open->engine);
    json_field("first_tok_s", speed(t->samples));
    json_field("last_tok_s", speed(&t->samples[t->n_samples - 1]));
    json_field("slowest_tok_s", speed(slowest(t)));
    fputs(", \"samples\": [", stdout);
    for (const sample *x = t->samples; x < t->samples + t->n_samples; x++) {
        printf("%s{\"tokens\": %zu", x == t->samples ? "" : ", ", x->n_tokens);
        json_field("seconds", x->seconds);
        json_field("decode_tok_s", speed(x));
        json_field("headroom", x->heat.headroom);
        json_field("duty", x->heat.duty);
        json_field("rest_seconds", x->heat.rest_seconds);
        putchar('}');
    }
    puts("]}");
}

static junco_status decode_one(trial *t, sample *x, junco_error *error)
{
    junco_conversation *conversation = t->open->conversation;
    const size_t at = t->n_decoded % t->s->n_decode;
    junco_status status = at == 0 ? junco_conversation_reset(conversation, error) : JUNCO_OK;
    if (status == JUNCO_OK && at == 0) {
        status = junco_conversation_prefill(conversation, t->ids, t->s->depth, NULL, error);
    }
    const double start = now_seconds();
    if (status == JUNCO_OK) {
        status = junco_conversation_decode(conversation, t->ids[t->s->depth + at], error);
    }
    if (status == JUNCO_OK) {
        x->decode_seconds += now_seconds() - start;
        x->n_tokens++;
        t->n_decoded++;
    }
    return status;
}

static bool read_heat(const trial *t, junco_heat *heat)
{
    junco_error error;
    return succeeded(junco_engine_heat(t->open->engine, heat, sizeof *heat, &error), &error);
}

/* An interval lasts at least a second. One that a slow token passes over has no sample. */
static bool take_samples(trial *t)
{
    const double seconds = t->s->sustained_seconds;
    const size_t n_intervals = (size_t)fmin(fmax(seconds, 1), MAX_INTERVALS);
    const double start = now_seconds();
    double elapsed = 0;
    for (size_t i = 1; i <= n_intervals; i++) {
        sample *x = &t->samples[t->n_samples];
        while (elapsed < seconds * (double)i / (double)n_intervals && !is_interrupted()) {
            junco_error error;
            const junco_status status = decode_one(t, x, &error);
            if (status != JUNCO_ERR_CANCELLED && !succeeded(status, &error)) {
                return false;
            }
            elapsed = now_seconds() - start;
        }
        if (x->n_tokens > 0) {
            x->seconds = elapsed;
            if (!read_heat(t, &x->heat)) {
                return false;
            }
            t->n_samples++;
            print_sample(t, x);
        }
    }
    return t->n_samples > 0 || complain("interrupted before the first token");
}

bool sustain(const settings *s, const session *open, const junco_token *ids)
{
    trial t = {.s = s, .open = open, .ids = ids, .plot = s->json ? stderr : stdout};
    junco_heat heat;
    if (!read_heat(&t, &heat)) {
        return false;
    }
    catch_interrupt(open->conversation);
    print_heading(&t, &heat);
    const bool ok = take_samples(&t);
    if (ok) {
        print_summary(&t);
    }
    if (ok && s->json) {
        print_json(&t, heat.source);
    }
    release_interrupt();
    return ok;
}
