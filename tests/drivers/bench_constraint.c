/* bench_constraint MODEL [VOCABULARY]: the share of decoding that goes to schemas and tools, in CPU
 * time on one thread.
 *
 * A reply's logits are also given to a constraint of this program's own, which is timed with its
 * sampling and compiling. It may take its tokens from another GGUF file that has at least as many.
 */
#include "chat/conversation.h"
#include "generate/constraint.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PERSON                                                                                     \
    "{\"type\": \"object\", \"required\": [\"name\", \"age\", \"tags\", \"role\"], "               \
    "\"properties\": {"                                                                            \
    "\"name\": {\"type\": \"string\", \"maxLength\": 40}, \"age\": {\"type\": \"integer\", "       \
    "\"minimum\": 0, \"maximum\": 120}, \"tags\": {\"type\": \"array\", \"maxItems\": 3, "         \
    "\"items\": {\"type\": \"string\", \"maxLength\": 12}}, \"role\": {\"enum\": [\"admin\", "     \
    "\"guest\"]}}}"

static junco_error error;

static void check(junco_status status)
{
    if (status != JUNCO_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static void measure(junco_conversation *c, const jn_bundle *b, const jn_lexicon *lexicon,
                    const char *name, junco_reply_options o)
{
    const jn_sampling sampling = {o.temperature, o.top_k, o.top_p, 0, 0, 0, 1};
    jn_sampler *sampler = NULL;
    check(jn_sampler_create(&sampler, lexicon->n_vocab, &sampling, o.seed, &error));
    jn_grammar grammar = {0};
    jn_calls calls = {0};
    jn_output output = {.tokenizer = b->tokenizer, .markers = &b->markers};
    jn_output_begin(&output, JN_SECTION_ANSWER);
    jn_constraint *constraint = NULL;
    const jn_syntax syntax =
        b->markers.calls.quote == JN_NO_TOKEN ? JN_SYNTAX_XML : JN_SYNTAX_GEMMA;
    double own_ms = -cpu_ms();
    check(jn_grammar_compile(&grammar, &o, syntax, &error));
    check(jn_constraint_create(&constraint, &grammar, lexicon, &output, false, &error));
    own_ms += cpu_ms();

    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    double decode_ms = 0;
    check(junco_conversation_reset(c, &error));
    check(junco_conversation_send_text(&reply, c, "Hi", &o, &error));
    for (bool goes_on = true; goes_on;) {
        const double start = cpu_ms();
        check(junco_reply_next(reply, &event, &error));
        const double decoded = cpu_ms();
        goes_on = event->kind != JUNCO_EVENT_END;
        if (event->kind == JUNCO_EVENT_TOKEN) {
            junco_token token = 0;
            check(jn_constraint_pick(constraint, sampler, event->logits, &token, &error));
            goes_on = !jn_markers_end_turn(&b->markers, token) &&
                      jn_constraint_push(constraint, token, &calls);
            own_ms += cpu_ms() - decoded;
            decode_ms += event->stats->n_generated_tokens > 1 ? decoded - start : 0;
        }
    }
    const double n = (double)event->stats->n_generated_tokens;
    printf("%-6s temp %g, top-k %2d: %2.0f tokens, %.1f ms each, of which %.2f ms or %.1f%%\n",
           name, (double)o.temperature, (int)o.top_k, n, decode_ms / (n - 1), own_ms / n,
           100 * (own_ms / n) / (decode_ms / (n - 1)));
    junco_reply_close(reply);
    jn_constraint_destroy(constraint);
    jn_output_free(&output);
    jn_calls_free(&calls);
    jn_grammar_free(&grammar);
    jn_sampler_destroy(sampler);
}

int main(int argc, char **argv)
{
    static const char *const cases[][3] = {
        {"record", PERSON, NULL},
        {"string", "{\"type\": \"string\", \"minLength\": 500}", NULL},
        {"dates",
         "{\"type\": \"array\", \"minItems\": 9, \"items\": {\"type\": \"string\", \"format\": "
         "\"date\"}}",
         NULL},
        {"call", NULL, "[{\"name\": \"add\", \"parameters\": " PERSON "}]"},
    };
    static const jn_sampling settings[] = {{.temperature = 0, .top_p = 1},
                                           {.temperature = 1, .top_k = 20, .top_p = 0.95F},
                                           {.temperature = 1, .top_p = 1}};
    if (argc != 2 && argc != 3) {
        return 2;
    }
    junco_engine_options engine_options;
    junco_engine_options_init(&engine_options, sizeof engine_options);
    engine_options.n_threads = 1;
    junco_engine *engine = NULL;
    junco_conversation *c = NULL;
    check(junco_engine_open(&engine, argv[1], &engine_options, &error));
    check(junco_conversation_create(&c, engine, NULL, &error));
    junco_engine *words = NULL;
    engine_options.flags = JUNCO_ENGINE_TOKENIZER_ONLY;
    check(junco_engine_open(&words, argv[argc - 1], &engine_options, &error));
    const jn_bundle *b = &words->bundle;
    const double start = cpu_ms();
    jn_lexicon *lexicon = jn_lexicon_create(b->tokenizer, &b->markers, engine->bundle.info.n_vocab);
    if (!lexicon) {
        return 1;
    }
    printf("indexing %zu tokens, once: %.1f ms\n", lexicon->n_vocab, cpu_ms() - start);
    for (size_t i = 0; i < JN_COUNT(cases) * JN_COUNT(settings); i++) {
        const char *const *own = cases[i / JN_COUNT(settings)];
        const jn_sampling *s = &settings[i % JN_COUNT(settings)];
        junco_reply_options o;
        junco_reply_options_init(&o, sizeof o);
        o.schema = own[1];
        o.tools = own[2];
        o.tool_choice = o.tools ? JUNCO_TOOLS_REQUIRED : JUNCO_TOOLS_AUTO;
        o.thinking = JUNCO_THINKING_OFF;
        o.max_tokens = 48;
        o.seed = 1;
        o.temperature = s->temperature;
        o.top_k = s->top_k;
        o.top_p = s->top_p;
        o.presence_penalty = 0;
        measure(c, b, lexicon, own[0], o);
    }
    jn_lexicon_destroy(lexicon);
    junco_engine_close(words);
    junco_conversation_close(c);
    junco_engine_close(engine);
    return 0;
}
