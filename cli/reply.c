/* Showing a reply: the answer on stdout; progress, thoughts and timings on stderr. */
#include "litertlm.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct ranked {
    junco_token token;
    float logit;
} ranked;

/* What the JSON needs, each in a stream that grows in memory. */
enum { ANSWER, THOUGHT, TOKENS, TOP_LOGITS, CALLS, N_RECORDS };

typedef struct view {
    const settings *s;
    const session *open;
    FILE *streams[N_RECORDS];
    text records[N_RECORDS];
    ranked *top;
    size_t n_top;
    claim held; /* the top logits, which alone can be large */
    bool shows_progress;
    bool in_thought;
    bool has_text, ends_in_newline;
} view;

/* NaN comes last, and ties go to the lower id. */
static int by_rank(const void *first, const void *second)
{
    const ranked *a = first;
    const ranked *b = second;
    const float x = isnan(a->logit) ? -INFINITY : a->logit;
    const float y = isnan(b->logit) ? -INFINITY : b->logit;
    return x != y ? (x < y) - (x > y) : (a->token > b->token) - (a->token < b->token);
}

/* Candidates gather in room for twice as many as are wanted, and are sorted whenever that fills. */
static void record_top_logits(view *v, const float *logits)
{
    const size_t n_vocab = junco_engine_model(v->open->engine)->n_vocab;
    size_t n = 0;
    bool has_floor = false;
    for (size_t i = 0; i < n_vocab; i++) {
        v->top[n] = (ranked){(junco_token)i, logits[i]};
        n += !has_floor || by_rank(&v->top[n], &v->top[v->n_top - 1]) < 0;
        if (n == 2 * v->n_top) {
            qsort(v->top, n, sizeof *v->top, by_rank);
            n = v->n_top;
            has_floor = true;
        }
    }
    qsort(v->top, n, sizeof *v->top, by_rank);
    fwrite(v->top, sizeof *v->top, v->n_top, v->streams[TOP_LOGITS]);
}

/* A stream that doubles holds three times its content for a moment. The candidates, and qsort's
 * copy of them, are as large as four steps. */
static bool claim_top_logits(view *v, const junco_event *event)
{
    return event->kind != JUNCO_EVENT_TOKEN ||
           set_claim(&v->held,
                     (3 * (uint64_t)event->stats->n_generated_tokens + 4) * v->n_top *
                         sizeof *v->top,
                     "--top-logits");
}

static void record(view *v, const junco_event *event)
{
    if (event->kind == JUNCO_EVENT_TEXT || event->kind == JUNCO_EVENT_THOUGHT) {
        fwrite(event->text, 1, event->text_size,
               v->streams[event->kind == JUNCO_EVENT_TEXT ? ANSWER : THOUGHT]);
    } else if (event->kind == JUNCO_EVENT_TOOL_CALL) { /* each string with its NUL */
        fwrite(event->tool_name, 1, strlen(event->tool_name) + 1, v->streams[CALLS]);
        fwrite(event->text, 1, event->text_size + 1, v->streams[CALLS]);
    } else if (event->kind == JUNCO_EVENT_TOKEN) {
        fwrite(&event->token, sizeof event->token, 1, v->streams[TOKENS]);
        if (v->top) {
            record_top_logits(v, event->logits);
        }
    }
}

static void show_progress(view *v, const junco_event *event)
{
    const size_t n_read = event->stats->n_cached_tokens + event->stats->n_prefilled_tokens;
    const bool is_reading =
        event->kind == JUNCO_EVENT_PREFILL && n_read < event->stats->n_prompt_tokens;
    if ((is_reading || event->kind == JUNCO_EVENT_ENCODE) && isatty(STDERR_FILENO)) {
        const size_t n_encoded = event->stats->n_image_tokens + event->stats->n_audio_tokens;
        fprintf(stderr, "\rreading the prompt: %zu of %zu tokens", n_read,
                event->stats->n_prompt_tokens);
        if (n_encoded > 0) {
            fprintf(stderr, ", %zu encoded from media", n_encoded);
        }
        v->shows_progress = true;
    } else if (v->shows_progress) {
        fputs("\r\033[K", stderr);
        v->shows_progress = false;
    }
}

static void json_call(const char *name, const char *arguments)
{
    fputs("{\"name\": ", stdout);
    json_optional(name);
    fputs(", \"arguments\": ", stdout);
    write_text(stdout, arguments, strlen(arguments));
    putchar('}');
}

static void show(view *v, const junco_event *event)
{
    if (event->kind == JUNCO_EVENT_THOUGHT) {
        const bool dims = isatty(STDERR_FILENO);
        fputs(dims ? "\033[2m" : "", stderr);
        write_text(stderr, event->text, event->text_size);
        fputs(dims ? "\033[0m" : "", stderr);
        v->in_thought = true;
    } else if (v->in_thought &&
               (event->kind == JUNCO_EVENT_TEXT || event->kind == JUNCO_EVENT_TOOL_CALL ||
                event->kind == JUNCO_EVENT_END)) {
        fputc('\n', stderr);
        v->in_thought = false;
    }
    if (event->kind == JUNCO_EVENT_TEXT) {
        write_text(stdout, event->text, event->text_size);
        v->ends_in_newline = event->text[event->text_size - 1] == '\n';
        v->has_text = true;
    } else if (event->kind == JUNCO_EVENT_TOOL_CALL) { /* on a line of its own */
        fputs(v->has_text && !v->ends_in_newline ? "\n" : "", stdout);
        json_call(event->tool_name, event->text);
        write_text(stdout, "\n", 1);
        v->ends_in_newline = true;
    } else if (event->kind == JUNCO_EVENT_END && !v->ends_in_newline) {
        write_text(stdout, "\n", 1);
    }
}

static double rate(size_t n_tokens, double seconds)
{
    return seconds > 0 ? (double)n_tokens / seconds : 0;
}

static const char *finish_name(junco_finish finish)
{
    switch (finish) {
    case JUNCO_FINISH_MAX_TOKENS:
        return "length";
    case JUNCO_FINISH_CONTEXT_FULL:
        return "context_full";
    case JUNCO_FINISH_CANCELLED:
        return "cancelled";
    case JUNCO_FINISH_TOOL_CALLS:
        return "tool_calls";
    default:
        return "stop";
    }
}

static void print_top_logits(const view *v)
{
    const ranked *all = (const void *)v->records[TOP_LOGITS].data;
    const size_t n = v->records[TOP_LOGITS].size / sizeof *all;
    fputs(", \"top_logits\": [", stdout);
    for (size_t i = 0; i < n; i++) {
        printf("%s%s[%" PRId32 ", ", i ? ", " : "", i % v->n_top ? "" : "[", all[i].token);
        json_number(all[i].logit, 9); /* enough digits to give back the same float */
        fputs((i + 1) % v->n_top ? "]" : "]]", stdout);
    }
    putchar(']');
}

static void print_calls(const text *calls)
{
    fputs(", \"tool_calls\": [", stdout);
    for (const char *name = calls->data; name < calls->data + calls->size;) {
        const char *arguments = name + strlen(name) + 1;
        fputs(name == calls->data ? "" : ", ", stdout);
        json_call(name, arguments);
        name = arguments + strlen(arguments) + 1;
    }
    putchar(']');
}

static bool print_json(view *v, const junco_reply_stats *stats)
{
    for (size_t i = 0; i < N_RECORDS; i++) {
        if (fflush(v->streams[i]) != 0 || ferror(v->streams[i])) {
            return complain("out of memory for the reply");
        }
    }
    fputs("{\"text\": ", stdout);
    json_string(v->records[ANSWER].data, v->records[ANSWER].size);
    fputs(", \"thought\": ", stdout);
    json_string(v->records[THOUGHT].data, v->records[THOUGHT].size);
    print_calls(&v->records[CALLS]);
    fputs(", \"tokens\": ", stdout);
    json_tokens((const void *)v->records[TOKENS].data,
                v->records[TOKENS].size / sizeof(junco_token));
    printf(", \"prompt_tokens\": %zu, \"finish_reason\": \"%s\", \"seed\": %" PRIu64 ", ",
           stats->n_prompt_tokens, finish_name(stats->finish), stats->seed);
    printf("\"generated_tokens\": %zu, \"cached_tokens\": %zu, \"dropped_messages\": %zu, ",
           stats->n_generated_tokens, stats->n_cached_tokens, stats->n_dropped_messages);
    printf("\"drafted_tokens\": %zu, \"accepted_tokens\": %zu, ", stats->n_drafted_tokens,
           stats->n_accepted_tokens);
    printf("\"image_tokens\": %zu, \"audio_tokens\": %zu, \"mmproj\": ", stats->n_image_tokens,
           stats->n_audio_tokens);
    json_optional(v->open->mmproj);
    fputs(", ", stdout);
    json_engine(v->open->engine);
    printf(", \"timings\": {\"load_ms\": %.3f",
           junco_engine_describe(v->open->engine)->load_seconds * 1e3);
    json_field("ttft_ms", stats->first_token_seconds * 1e3);
    json_field("prefill_tok_s", rate(stats->n_prefilled_tokens, stats->prefill_seconds));
    json_field("decode_tok_s", rate(stats->n_generated_tokens - 1, stats->decode_seconds));
    json_field("image_ms", stats->image_seconds * 1e3);
    json_field("audio_ms", stats->audio_seconds * 1e3);
    fputs("}, ", stdout);
    json_memory(v->open->engine);
    if (v->top) {
        print_top_logits(v);
    }
    puts("}");
    return true;
}

static void print_encoding(const char *medium, size_t n_tokens, double seconds)
{
    if (n_tokens > 0) {
        fprintf(stderr, "%s %zu tokens, %.0f ms | ", medium, n_tokens, seconds * 1e3);
    }
}

static void print_timings(const view *v, const junco_reply_stats *stats)
{
    const junco_engine_info *info = junco_engine_describe(v->open->engine);
    fprintf(stderr, "[%s %s, %zu thread%s | load %.0f ms | ", devices_used(v->open->engine).text,
            is_litertlm(v->open->engine) ? "LiteRT-LM" : info->cpu_tier, info->n_threads,
            info->n_threads == 1 ? "" : "s", info->load_seconds * 1e3);
    if (v->open->mmproj) {
        const char *name = base_name(v->open->mmproj);
        write_text(stderr, name, strlen(name));
        fputs(" | ", stderr);
    }
    print_encoding("image", stats->n_image_tokens, stats->image_seconds);
    print_encoding("audio", stats->n_audio_tokens, stats->audio_seconds);
    fprintf(stderr, "prefill %zu tokens, %.1f/s | first token %.0f ms | decode %zu tokens, %.1f/s",
            stats->n_prefilled_tokens, rate(stats->n_prefilled_tokens, stats->prefill_seconds),
            stats->first_token_seconds * 1e3, stats->n_generated_tokens,
            rate(stats->n_generated_tokens - 1, stats->decode_seconds));
    if (stats->n_drafted_tokens > 0) {
        fprintf(stderr, ", %zu of %zu drafts accepted", stats->n_accepted_tokens,
                stats->n_drafted_tokens);
    }
    if (stats->n_dropped_messages > 0) {
        fprintf(stderr, " | the %zu oldest messages were left out", stats->n_dropped_messages);
    }
    print_streaming(stderr, " | ", &v->open->memory, "");
    fprintf(stderr, "%s]\n",
            stats->finish == JUNCO_FINISH_CONTEXT_FULL ? " | cut short: the context is full (--ctx)"
                                                       : "");
}

static bool start_records(view *v)
{
    const size_t n_vocab = junco_engine_model(v->open->engine)->n_vocab;
    if (v->s->n_top_logits && is_litertlm(v->open->engine)) {
        return complain("a .litertlm model gives no logits; leave out --top-logits");
    }
    v->n_top = v->s->n_top_logits < n_vocab ? v->s->n_top_logits : n_vocab;
    v->top = v->n_top ? calloc(2 * v->n_top, sizeof *v->top) : NULL;
    bool ok = v->top || !v->n_top;
    for (size_t i = 0; ok && i < N_RECORDS; i++) {
        v->streams[i] = open_memstream(&v->records[i].data, &v->records[i].size);
        ok = v->streams[i] != NULL;
    }
    return ok || complain("out of memory for the reply");
}

static bool follow(view *v, junco_reply *reply, junco_reply_stats *stats)
{
    const junco_event *event = NULL;
    do {
        junco_error error;
        if (!succeeded_within(&v->open->memory, "", junco_reply_next(reply, &event, &error),
                              &error) ||
            !claim_top_logits(v, event)) {
            return false;
        }
        show_progress(v, event);
        (v->s->json ? record : show)(v, event);
        if (ferror(stdout)) {
            return complain("cannot write the output: %s", strerror(errno));
        }
    } while (event->kind != JUNCO_EVENT_END);
    *stats = *event->stats;
    if (v->s->json) {
        return print_json(v, stats);
    }
    print_timings(v, stats);
    return true;
}

bool show_reply(const settings *s, session *open, junco_reply *reply, junco_reply_stats *stats)
{
    view v = {.s = s, .open = open, .held.from = &open->memory};
    catch_interrupt(open->conversation);
    const bool ok = (!s->json || start_records(&v)) && follow(&v, reply, stats);
    release_interrupt();
    junco_reply_close(reply);
    for (size_t i = 0; i < N_RECORDS && v.streams[i]; i++) {
        (void)fclose(v.streams[i]);
        free(v.records[i].data);
    }
    free(v.top);
    end_claim(&v.held);
    return ok;
}
