/* One table gives every option's name, range, place and help. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum kind {
    FLAG,
    STRING,
    SIZE,
    INT32,
    FLOAT,
    SEED,
    BYTES,
    DURATION,
    STOP,
    KV,
    IMAGE_FILE,
    AUDIO_FILE
} kind;

typedef struct option {
    unsigned commands;
    char letter;
    const char *name;
    kind kind;
    size_t offset;
    double min, max;
    const char *value_name;
    const char *help;
} option;

#define AT(field) offsetof(settings, field)

enum {
    COMPUTING = RUN | PLAN | PERPLEXITY | BENCH,
    ALL = COMPUTING | TOKENIZE | INSPECT,
    MANY = JUNCO_MAX_CONTEXT_TOKENS
};

/* clang-format off */
static const option OPTIONS[] = {
    {RUN, 'p', "prompt", STRING, AT(prompt), 0, 0, "TEXT", "the prompt; without one, read a pipe or chat"},
    {RUN, 'f', "file", STRING, AT(file), 0, 0, "FILE", "read the prompt from a file, or - for stdin"},
    {RUN, 0, "image", IMAGE_FILE, 0, 0, 0, "FILE", "put a JPEG or PNG before the text; may be repeated"},
    {RUN, 0, "audio", AUDIO_FILE, 0, 0, 0, "FILE", "the same for WAV, FLAC, Ogg or MP3; - is stdin"},
    {RUN | PLAN, 0, "image-tokens", SIZE, AT(max_image_tokens), JUNCO_MIN_IMAGE_TOKENS, JUNCO_MAX_IMAGE_TOKENS, "N", "give each image at most N tokens (default 280)"},
    {RUN, 0, "mmproj", STRING, AT(mmproj), 0, 0, "FILE", "the model's encoders; default: look beside it"},
    {RUN, 0, "system", STRING, AT(conversation.system_prompt), 0, 0, "TEXT", "the system prompt"},
    {RUN, 0, "raw", FLAG, AT(raw), 0, 0, "", "continue the prompt as it is, with no chat template"},
    {RUN, 0, "ids", FLAG, AT(ids), 0, 0, "", "the same for a prompt that is a list of token ids"},
    {RUN, 'n', "max-tokens", SIZE, AT(reply.max_tokens), 0, INT32_MAX, "N", "generate at most N tokens"},
    {RUN, 0, "think", FLAG, AT(think), 0, 0, "", "think before answering; thoughts go to stderr"},
    {RUN, 0, "no-think", FLAG, AT(no_think), 0, 0, "", "answer without thinking"},
    {RUN, 0, "temp", FLOAT, AT(reply.temperature), 0, 100, "T", "the temperature; 0 takes the likeliest token"},
    {RUN, 0, "top-k", INT32, AT(reply.top_k), 0, INT32_MAX, "K", "keep the K likeliest tokens; 0 is off"},
    {RUN, 0, "top-p", FLOAT, AT(reply.top_p), 0, 1, "P", "keep the likeliest that add up to P; 1 is off"},
    {RUN, 0, "min-p", FLOAT, AT(reply.min_p), 0, 1, "P", "drop those under P times the likeliest; 0 is off"},
    {RUN, 0, "presence-penalty", FLOAT, AT(reply.presence_penalty), -100, 100, "X", "take X from a token that the reply has used"},
    {RUN, 0, "frequency-penalty", FLOAT, AT(reply.frequency_penalty), -100, 100, "X", "take X for each time that it was used"},
    {RUN, 0, "repeat-penalty", FLOAT, AT(reply.repetition_penalty), 0.01, 100, "X", "divide such a token's logit by X"},
    {RUN, 0, "seed", SEED, AT(reply.seed), 0, 0, "S", "make the sampling repeatable"},
    {RUN, 0, "stop", STOP, 0, 0, 0, "TEXT", "end the answer before TEXT; may be repeated"},
    {RUN, 0, "ignore-eos", FLAG, AT(ignore_eos), 0, 0, "", "carry on past the end of the turn"},
    {RUN, 0, "top-logits", SIZE, AT(n_top_logits), 1, 1 << 22, "K", "add each step's K largest logits to the JSON"},
    {RUN | PLAN, 0, "ctx", SIZE, AT(conversation.context_tokens), 1, MANY, "N", "hold at most N tokens (default 8192)"},
    {RUN, 0, "sustained", FLAG, AT(sustained), 0, 0, "", "rest as the device heats, before it is throttled"},
    {TOKENIZE, 0, "plain", FLAG, AT(plain), 0, 0, "", "treat markers such as <|im_end|> as plain text"},
    {PLAN, 0, "mmproj", STRING, AT(mmproj), 0, 0, "FILE", "count the image and audio encoders in FILE"},
    {PLAN, 0, "single-turn", FLAG, AT(single_turn), 0, 0, "", "plan for one message, as `junco run -p` sends"},
    {PLAN, 0, "ttft", FLOAT, AT(ttft_ms), 0.001, 1e9, "MS", "say whether the first token comes within MS"},
    {PLAN, 0, "prompt-tokens", SIZE, AT(n_prefill), 1, MANY, "N", "the prompt before that token (default 512)"},
    {PERPLEXITY, 'f', "file", STRING, AT(file), 0, 0, "FILE", "the text, or - for stdin"},
    {PERPLEXITY, 0, "ctx", SIZE, AT(conversation.context_tokens), 4, MANY, "N", "the tokens in a window (default 512)"},
    {PERPLEXITY, 0, "windows", SIZE, AT(max_windows), 1, INT32_MAX, "N", "stop after N windows"},
    {BENCH, 'p', "prefill", SIZE, AT(n_prefill), 0, MANY, "N", "time a prompt of N tokens (default 512)"},
    {BENCH, 'n', "decode", SIZE, AT(n_decode), 0, MANY, "N", "time N decoded tokens (default 64)"},
    {BENCH, 'd', "depth", SIZE, AT(depth), 0, MANY, "N", "start each with N tokens in the cache"},
    {BENCH, 'r', "repeats", SIZE, AT(n_repeats), 1, MAX_REPEATS, "N", "report the median of N runs (default 1)"},
    {BENCH, 0, "sustained", DURATION, AT(sustained_seconds), 0, 0, "TIME", "decode for TIME, such as 15m, and plot speed and heat"},
    {BENCH, 0, "no-pacing", FLAG, AT(no_pacing), 0, 0, "", "never rest in that time, to compare"},
    {PLAN | BENCH, 0, "no-limits", FLAG, AT(no_limits), 0, 0, "", "do not measure the machine"},
    {COMPUTING, 't', "threads", SIZE, AT(engine.n_threads), 1, JUNCO_MAX_THREADS, "N", "default: one for each core that is not small"},
    {COMPUTING, 0, "chunk", SIZE, AT(conversation.chunk_tokens), 1, JUNCO_MAX_CHUNK_TOKENS, "N", "read a prompt N tokens at a time (default 256)"},
    {COMPUTING, 0, "kv", KV, 0, 0, 0, "f16|f32|q8", "the type of cached keys and values (default f16)"},
    {COMPUTING, 0, "memory", BYTES, AT(engine.memory_bytes), 0, 0, "SIZE", "stay under SIZE, such as 2.5G, by streaming weights"},
    {COMPUTING, 0, "read-speed", BYTES, AT(engine.max_read_bytes_per_s), 0, 0, "SIZE", "stream at most SIZE a second, as slower flash would"},
    {COMPUTING, 0, "no-direct-io", FLAG, AT(no_direct_io), 0, 0, "", "stream through the page cache"},
    {ALL, 0, "json", FLAG, AT(json), 0, 0, "", "print the result as JSON"},
    {ALL, 'h', "help", FLAG, AT(help), 0, 0, "", "show this"},
};
/* clang-format on */

static const option *const OPTIONS_END = OPTIONS + sizeof OPTIONS / sizeof *OPTIONS;

void print_options(command which)
{
    for (const option *o = OPTIONS; o < OPTIONS_END; o++) {
        char usage[40];
        snprintf(usage, sizeof usage, "--%s %s", o->name, o->value_name);
        if (o->commands & which) {
            printf("  %s %-23s%s\n", o->letter ? (char[]){'-', o->letter, ',', 0} : "   ", usage,
                   o->help);
        }
    }
}

static bool set_number(const option *o, const char *value, void *field)
{
    char *end = NULL;
    errno = 0;
    if (o->kind == SEED) {
        const uint64_t seed = strtoull(value, &end, 10);
        memcpy(field, &seed, sizeof seed);
        return (*value >= '0' && *value <= '9' && !*end && !errno && seed != JUNCO_SEED_RANDOM) ||
               complain("--seed takes a whole number from 0 to 2^64 - 2, not \"%s\"", value);
    }
    const double number = o->kind == FLOAT ? strtod(value, &end) : (double)strtoll(value, &end, 10);
    if (end == value || *end || !(number >= o->min && number <= o->max)) {
        return complain("--%s takes a %snumber from %.10g to %.10g, not \"%s\"", o->name,
                        o->kind == FLOAT ? "" : "whole ", o->min, o->max, value);
    }
    if (o->kind == FLOAT) {
        *(float *)field = (float)number;
    } else if (o->kind == INT32) {
        *(int32_t *)field = (int32_t)number;
    } else {
        *(size_t *)field = (size_t)number;
    }
    return true;
}

static bool set_kv_type(settings *s, const char *value)
{
    static const char *const names[] = {
        [JUNCO_KV_F16] = "f16", [JUNCO_KV_F32] = "f32", [JUNCO_KV_Q8] = "q8"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(value, names[i]) == 0) {
            s->conversation.kv_type = (junco_kv_type)i;
            return true;
        }
    }
    return complain("--kv takes q8, f16 or f32, not \"%s\"", value);
}

static bool add_media(settings *s, media_kind medium, const char *path)
{
    if (s->n_media == JUNCO_MAX_MESSAGE_MEDIA) {
        return complain("give at most %d images and clips", JUNCO_MAX_MESSAGE_MEDIA);
    }
    if (is_stdin(path)) {
        if (s->has_media_on_stdin) {
            return complain("only one image or clip can come from stdin");
        }
        s->has_media_on_stdin = true;
    }
    s->media[s->n_media++] = (media_path){medium, path};
    return true;
}

static bool set(settings *s, const option *o, const char *value)
{
    void *field = (char *)s + o->offset;
    if (o->kind == FLAG) {
        *(bool *)field = true;
        return !value || complain("--%s takes no value", o->name);
    }
    if (!value) {
        return complain("--%s needs a value: %s", o->name, o->value_name);
    }
    if (o->kind == STRING) {
        *(const char **)field = value;
        return true;
    }
    if (o->kind == KV) {
        return set_kv_type(s, value);
    }
    if (o->kind == BYTES || o->kind == DURATION) {
        label name;
        snprintf(name.text, sizeof name.text, "--%s", o->name);
        return o->kind == BYTES ? parse_size(name.text, value, field)
                                : parse_duration(name.text, value, field);
    }
    if (o->kind == IMAGE_FILE || o->kind == AUDIO_FILE) {
        return add_media(s, o->kind == IMAGE_FILE ? IMAGE : AUDIO, value);
    }
    if (o->kind != STOP) {
        return set_number(o, value, field);
    }
    if (s->reply.n_stop_strings == JUNCO_MAX_STOP_STRINGS || !*value ||
        strlen(value) > JUNCO_MAX_STOP_BYTES) {
        return complain("--stop takes 1 to %d bytes, at most %d times", JUNCO_MAX_STOP_BYTES,
                        JUNCO_MAX_STOP_STRINGS);
    }
    s->stops[s->reply.n_stop_strings++] = value;
    return true;
}

/* Finds "--name", "--name=value", "-x" or "-xvalue". Names are never abbreviated, so that a new
 * option cannot change what an old command line means. */
static const option *find(command which, const char *word, const char **value)
{
    const bool is_long = word[1] == '-';
    const size_t size = is_long ? strcspn(word + 2, "=") : 0;
    const char *rest = word + 2 + size;
    *value = *rest ? rest + is_long : NULL;
    for (const option *o = OPTIONS; o < OPTIONS_END; o++) {
        if ((o->commands & which) &&
            (is_long ? strlen(o->name) == size && memcmp(o->name, word + 2, size) == 0
                     : o->letter == word[1])) {
            return o;
        }
    }
    return NULL;
}

static bool check_run(const settings *s)
{
    const bool has_prompt = s->prompt || s->file || !isatty(STDIN_FILENO);
    if (s->prompt && s->file) {
        return complain("give the prompt with -p or with -f, not both");
    }
    if (s->think && s->no_think) {
        return complain("give --think or --no-think, not both");
    }
    if ((s->raw || s->ids) && (s->conversation.system_prompt || s->think || s->no_think)) {
        return complain("--system, --think and --no-think need the chat template, which --raw and "
                        "--ids leave out");
    }
    if ((s->raw || s->ids) && s->n_media > 0) {
        return complain("--image and --audio need the chat template, which --raw and --ids leave "
                        "out");
    }
    if (s->has_media_on_stdin && s->file && is_stdin(s->file)) {
        return complain("stdin cannot carry both media and the prompt; give that with -p TEXT");
    }
    if (!has_prompt && (s->raw || s->ids || s->json)) {
        return complain("--raw, --ids and --json need a prompt; give -p TEXT or -f FILE");
    }
    return !s->n_top_logits || s->json || complain("--top-logits needs --json");
}

static bool check_plan(const settings *s)
{
    const size_t n_held = s->conversation.context_tokens;
    if (s->ttft_ms > 0 && s->no_limits) {
        return complain("--ttft needs the measurements that --no-limits leaves out");
    }
    if (n_held > 0 && s->n_prefill > n_held) {
        return complain("--prompt-tokens %zu do not fit --ctx %zu", s->n_prefill, n_held);
    }
    return !s->max_image_tokens || s->mmproj || complain("--image-tokens needs --mmproj FILE");
}

static bool check(const settings *s, command which, const char *name)
{
    if (!s->model) {
        return complain("give the model's file, as in `junco %s MODEL.gguf`", name);
    }
    if (which == PERPLEXITY && !s->file) {
        return complain("give the text with -f FILE");
    }
    if (which == BENCH && s->n_prefill + s->n_decode == 0) {
        return complain("-p and -n are both 0, which leaves nothing to time");
    }
    if (s->sustained_seconds > 0 && s->n_decode == 0) {
        return complain("--sustained times decoding, so -n cannot be 0");
    }
    if (s->no_pacing && s->sustained_seconds == 0) {
        return complain("--no-pacing needs --sustained TIME");
    }
    return which == RUN ? check_run(s) : which != PLAN || check_plan(s);
}

/* Fills in what follows from the options together. */
static void derive(settings *s)
{
    s->model = s->models[0];
    if (s->n_prefill == SIZE_MAX) {
        const size_t n_held = s->conversation.context_tokens;
        s->n_prefill = n_held > 0 && n_held < 512 ? n_held : 512;
    }
    s->conversation.flags = s->single_turn ? JUNCO_CONVERSATION_SINGLE_TURN : 0;
    if (s->engine.max_read_bytes_per_s == JUNCO_MEMORY_UNLIMITED) {
        s->engine.max_read_bytes_per_s = 0;
    }
    s->sustained |= s->sustained_seconds > 0 && !s->no_pacing;
    s->engine.flags = (s->sustained ? JUNCO_ENGINE_SUSTAINED : 0U) |
                      (s->no_direct_io ? JUNCO_ENGINE_NO_DIRECT_IO : 0U);
    s->reply.stop_strings = s->stops;
    s->reply.flags = s->ignore_eos ? JUNCO_REPLY_IGNORE_EOS : 0;
    s->reply.thinking =
        s->think ? JUNCO_THINKING_ON : (s->no_think ? JUNCO_THINKING_OFF : JUNCO_THINKING_DEFAULT);
}

bool parse_options(settings *s, command which, int argc, char **argv)
{
    *s = (settings){.n_prefill = SIZE_MAX, .n_decode = 64, .n_repeats = 1, .max_windows = SIZE_MAX};
    junco_engine_options_init(&s->engine, sizeof s->engine);
    junco_conversation_options_init(&s->conversation, sizeof s->conversation);
    junco_reply_options_init(&s->reply, sizeof s->reply);
    bool takes_options = true;
    for (int i = 1; i < argc; i++) {
        const char *value = NULL;
        if (takes_options && strcmp(argv[i], "--") == 0) {
            takes_options = false;
        } else if (takes_options && argv[i][0] == '-' && argv[i][1]) {
            const option *o = find(which, argv[i], &value);
            if (!o) {
                return complain("%s is not an option of this command; see `junco %s --help`",
                                argv[i], argv[0]);
            }
            if (!set(s, o, value || o->kind == FLAG ? value : argv[++i])) {
                return false;
            }
        } else if (s->n_models == (which == PLAN ? MAX_MODELS : 1)) {
            return complain("\"%s\" is one argument too many%s", argv[i],
                            which == RUN ? "; give a prompt with -p TEXT" : "");
        } else {
            s->models[s->n_models++] = argv[i];
        }
    }
    derive(s);
    return s->help || check(s, which, argv[0]);
}
