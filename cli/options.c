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
    TOOL_RESULT,
    KV,
    SPECULATION,
    LIBRARY_FOLDER,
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
    REPLYING = RUN | SERVE,
    RUNNING = REPLYING | PERPLEXITY | BENCH,
    COMPUTING = RUNNING | PLAN,
    PLACING = COMPUTING | COMPILE,
    ALL = PLACING | EXPORT | TOKENIZE | INSPECT | DOCTOR | MANAGING | PUSH,
    MANY = JUNCO_MAX_CONTEXT_TOKENS
};

/* clang-format off */
static const option OPTIONS[] = {
    {RUN, 'p', "prompt", STRING, AT(prompt), 0, 0, "TEXT", "the prompt; without one, read a pipe or chat"},
    {RUN, 'f', "file", STRING, AT(file), 0, 0, "FILE", "read the prompt from a file, or - for stdin"},
    {RUN, 0, "image", IMAGE_FILE, 0, 0, 0, "FILE", "put a JPEG or PNG before the text; may be repeated"},
    {RUN, 0, "audio", AUDIO_FILE, 0, 0, 0, "FILE", "the same for WAV, FLAC, Ogg or MP3; - is stdin"},
    {REPLYING | PLAN, 0, "image-tokens", SIZE, AT(max_image_tokens), JUNCO_MIN_IMAGE_TOKENS, JUNCO_MAX_IMAGE_TOKENS, "N", "give each image at most N tokens (default 280)"},
    {REPLYING | PUSH, 0, "mmproj", STRING, AT(mmproj), 0, 0, "FILE", "the model's encoders; default: look beside it"},
    {RUN, 0, "system", STRING, AT(conversation.system_prompt), 0, 0, "TEXT", "the system prompt"},
    {RUN, 0, "session", STRING, AT(session), 0, 0, "FILE", "carry on the chat in FILE, and save it there"},
    {REPLYING, 0, "drop-oldest", FLAG, AT(drop_oldest), 0, 0, "", "leave the oldest turns out when the context is full"},
    {RUN, 0, "schema", STRING, AT(schema_file), 0, 0, "FILE", "answer in JSON that fits that JSON Schema"},
    {RUN, 0, "tools", STRING, AT(tools_file), 0, 0, "FILE", "let the model call the tools in that JSON array"},
    {RUN, 0, "tool-choice", STRING, AT(tool_choice), 0, 0, "CHOICE", "auto (the default), none, required, or a tool's name"},
    {RUN, 0, "tool-result", TOOL_RESULT, 0, 0, 0, "TEXT", "answer the session's next open call; may be repeated"},
    {RUN, 0, "raw", FLAG, AT(raw), 0, 0, "", "continue the prompt as it is, with no chat template"},
    {RUN, 0, "ids", FLAG, AT(ids), 0, 0, "", "the same for a prompt that is a list of token ids"},
    {REPLYING, 'n', "max-tokens", SIZE, AT(reply.max_tokens), 0, INT32_MAX, "N", "generate at most N tokens"},
    {REPLYING, 0, "think", FLAG, AT(think), 0, 0, "", "think before answering; thoughts go to stderr"},
    {REPLYING, 0, "no-think", FLAG, AT(no_think), 0, 0, "", "answer without thinking"},
    {REPLYING, 0, "temp", FLOAT, AT(reply.temperature), 0, 100, "T", "the temperature; 0 takes the likeliest token"},
    {REPLYING, 0, "top-k", INT32, AT(reply.top_k), 0, INT32_MAX, "K", "keep the K likeliest tokens; 0 is off"},
    {REPLYING, 0, "top-p", FLOAT, AT(reply.top_p), 0, 1, "P", "keep the likeliest that add up to P; 1 is off"},
    {REPLYING, 0, "min-p", FLOAT, AT(reply.min_p), 0, 1, "P", "drop those under P times the likeliest; 0 is off"},
    {REPLYING, 0, "presence-penalty", FLOAT, AT(reply.presence_penalty), -100, 100, "X", "take X from a token that the reply has used"},
    {REPLYING, 0, "frequency-penalty", FLOAT, AT(reply.frequency_penalty), -100, 100, "X", "take X for each time that it was used"},
    {REPLYING, 0, "repeat-penalty", FLOAT, AT(reply.repetition_penalty), 0.01, 100, "X", "divide such a token's logit by X"},
    {REPLYING, 0, "seed", SEED, AT(reply.seed), 0, 0, "S", "make the sampling repeatable"},
    {RUN, 0, "stop", STOP, 0, 0, 0, "TEXT", "end the answer before TEXT; may be repeated"},
    {RUN, 0, "ignore-eos", FLAG, AT(ignore_eos), 0, 0, "", "carry on past the end of the turn"},
    {RUN, 0, "top-logits", SIZE, AT(n_top_logits), 1, 1 << 22, "K", "add each step's K largest logits to the JSON"},
    {REPLYING | PLAN, 0, "ctx", SIZE, AT(conversation.context_tokens), 1, MANY, "N", "hold at most N tokens (default 8192)"},
    {REPLYING | PLAN, 0, "speculate", SPECULATION, 0, 0, 0, "auto|off", "try drafts while that is faster; the reply is the same"},
    {REPLYING, 0, "sustained", FLAG, AT(sustained), 0, 0, "", "rest as the device heats, before it is throttled"},
    {REPLYING, 0, "preload", FLAG, AT(preload), 0, 0, "", "read the weights, and wait for an NPU, before the prompt"},
    {REPLYING | PULL, 0, "sha256", STRING, AT(sha256), 0, 0, "HEX", "the hash that a pulled model must have"},
    {SERVE, 0, "host", STRING, AT(host), 0, 0, "ADDRESS", "listen there (default 127.0.0.1)"},
    {SERVE, 0, "port", SIZE, AT(port), 0, 65535, "N", "default 8080; 0 takes a free one, and prints it"},
    {SERVE, 0, "api-key", STRING, AT(api_key), 0, 0, "KEY", "answer only those who send it; or set JUNCO_API_KEY"},
    {SERVE, 0, "allow-origin", STRING, AT(allowed_origins), 0, 0, "LIST", "let pages from those origins in, with commas between"},
    {SERVE, 0, "allow-host", STRING, AT(allowed_hosts), 0, 0, "LIST", "answer to those names, besides localhost and addresses"},
    {SERVE, 0, "chats", SIZE, AT(n_chats), 1, MAX_CHATS, "N", "keep the caches of N chats (default: up to 4)"},
    {SERVE, 0, "queue", SIZE, AT(max_queue), 0, MAX_QUEUE, "N", "let N requests wait for their turn (default 16)"},
    {SERVE, 0, "max-body", BYTES, AT(max_body_bytes), 0, 0, "SIZE", "refuse a larger request (default 16M)"},
    {LIST, 0, "aliases", FLAG, AT(aliases), 0, 0, "", "list the short names that can be pulled"},
    {PUSH, 0, "package", STRING, AT(package), 0, 0, "APP_ID", "the app that gets the model"},
    {PUSH, 's', "serial", STRING, AT(serial), 0, 0, "SERIAL", "the phone, if adb sees several"},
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
    {BENCH, 0, "verify", SIZE, AT(n_verified), 2, JUNCO_MAX_DRAFT_TOKENS + 1, "N", "time verifying N tokens against decoding one"},
    {BENCH, 'd', "depth", SIZE, AT(depth), 0, MANY, "N", "start each with N tokens in the cache"},
    {BENCH, 'r', "repeats", SIZE, AT(n_repeats), 1, MAX_REPEATS, "N", "report the median of N runs (default 1)"},
    {BENCH, 0, "sustained", DURATION, AT(sustained_seconds), 0, 0, "TIME", "decode for TIME, such as 15m, and plot speed and heat"},
    {BENCH, 0, "no-pacing", FLAG, AT(no_pacing), 0, 0, "", "never rest in that time, to compare"},
    {BENCH, 0, "all-devices", FLAG, AT(all_devices), 0, 0, "", "time each device that `junco doctor` finds"},
    {PLACING, 0, "device", STRING, AT(engine.devices), 0, 0, "CHAIN", "cpu (the default), gpu, npu, auto, or npu,gpu,cpu"},
    {PLACING, 0, "place", STRING, AT(engine.placement), 0, 0, "RULES", "exceptions, such as attention=gpu,decode=cpu"},
    {RUNNING, 0, "strict", FLAG, AT(strict), 0, 0, "", "exit with 3 if a part misses its first choice"},
    {RUNNING, 0, "report", FLAG, AT(report), 0, 0, "", "show where each part ran, and why not elsewhere"},
    {RUNNING, 0, "profile", FLAG, AT(profile), 0, 0, "", "show the time that each operation took on the CPU"},
    {PLACING, 0, "reset-verdicts", FLAG, AT(reset_verdicts), 0, 0, "", "try devices afresh, whatever is remembered"},
    {PLACING, 0, "cache-dir", STRING, AT(engine.cache_folder), 0, 0, "DIR", "where verdicts, shaders and graphs are kept"},
    {PLACING | DOCTOR, 0, "no-fp16", FLAG, AT(no_fp16), 0, 0, "", "keep a GPU from multiplying in 16-bit floats"},
    {PLACING | DOCTOR, 0, "lib-dir", LIBRARY_FOLDER, 0, 0, 0, "DIR", "look there first for devices' libraries; may be repeated"},
    {PLACING | DOCTOR, 0, "soc", STRING, AT(engine.soc), 0, 0, "CHIP", "compile for, or emulate, that chip, such as SM8650"},
    {PLACING | EXPORT, 0, "npu-chunk", SIZE, AT(engine.npu_chunk_tokens), 1, JUNCO_MAX_NPU_CHUNK_TOKENS, "N", "a graph takes N tokens at a time (default 64)"},
    {PLACING, 0, "npu-cache", BYTES, AT(engine.npu_cache_bytes), 0, 0, "SIZE", "keep at most SIZE of compiled graphs (default 8G)"},
    {EXPORT, 0, "part", STRING, AT(exported.part), 0, 0, "attention|mlp", "the projections, or the gated MLPs"},
    {EXPORT, 0, "format", STRING, AT(exported.format), 0, 0, "tflite|onnx", "per-channel int8, or the file's own values"},
    {EXPORT, 'o', "output", STRING, AT(exported.folder), 0, 0, "DIR", "the folder for the graphs"},
    {PLAN | BENCH, 0, "no-limits", FLAG, AT(no_limits), 0, 0, "", "do not measure the machine"},
    {COMPUTING, 't', "threads", SIZE, AT(engine.n_threads), 1, JUNCO_MAX_THREADS, "N", "default: one for each core that is not small"},
    {COMPUTING, 0, "chunk", SIZE, AT(conversation.chunk_tokens), 1, JUNCO_MAX_CHUNK_TOKENS, "N", "read a prompt N tokens at a time (default 256)"},
    {COMPUTING, 0, "kv", KV, 0, 0, 0, "f16|f32|q8", "the type of cached keys and values (default f16)"},
    {PLACING, 0, "memory", BYTES, AT(engine.memory_bytes), 0, 0, "SIZE", "stay under SIZE, such as 2.5G, by streaming weights"},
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

size_t most_models(command which)
{
    return which & (PLAN | REMOVE | VERIFY) ? MAX_MODELS : !(which & (DOCTOR | LIST));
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

static bool set_speculation(settings *s, const char *value)
{
    s->no_speculation = strcmp(value, "off") == 0;
    return s->no_speculation || strcmp(value, "auto") == 0 ||
           complain("--speculate takes auto or off, not \"%s\"", value);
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

static bool add_library_folder(settings *s, const char *path)
{
    if (s->engine.n_library_folders == JUNCO_MAX_LIBRARY_FOLDERS) {
        return complain("give --lib-dir at most %d times", JUNCO_MAX_LIBRARY_FOLDERS);
    }
    s->library_folders[s->engine.n_library_folders++] = path;
    return access(path, F_OK) == 0 || complain("--lib-dir: there is no folder \"%s\"", path);
}

static bool add_result(settings *s, const char *result)
{
    if (s->n_tool_results == JUNCO_MAX_TOOLS) {
        return complain("give --tool-result at most %d times", JUNCO_MAX_TOOLS);
    }
    s->tool_results[s->n_tool_results++] = result;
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
    if (o->kind == SPECULATION) {
        return set_speculation(s, value);
    }
    if (o->kind == LIBRARY_FOLDER) {
        return add_library_folder(s, value);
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
    if (o->kind == TOOL_RESULT) {
        return add_result(s, value);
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

static bool check_turns(const settings *s)
{
    if ((s->raw || s->ids) && (s->session || s->tools_file || s->drop_oldest)) {
        return complain("--session, --tools and --drop-oldest need the chat template, which --raw "
                        "and --ids leave out");
    }
    if (s->n_tool_results > 0 && (!s->session || s->prompt || s->file || s->n_media > 0)) {
        return complain("--tool-result takes the place of a message, and needs the --session that "
                        "has the call");
    }
    return !s->tool_choice || s->tools_file || complain("--tool-choice needs --tools FILE");
}

static bool check_run(const settings *s)
{
    const bool has_prompt = s->n_tool_results > 0 || s->prompt || s->file || !isatty(STDIN_FILENO);
    if (s->prompt && s->file) {
        return complain("give the prompt with -p or with -f, not both");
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
    if (!check_store_options(s, which, name)) {
        return false;
    }
    if (!s->model && most_models(which) > 0 && which != VERIFY) {
        return complain("give the model's file, as in `junco %s MODEL.gguf`", name);
    }
    if (s->think && s->no_think) {
        return complain("give --think or --no-think, not both");
    }
    if (s->max_body_bytes > MAX_BODY_BYTES) {
        return complain("--max-body takes at most %s", size_label(MAX_BODY_BYTES).text);
    }
    if (which == PERPLEXITY && !s->file) {
        return complain("give the text with -f FILE");
    }
    if (which == EXPORT && !(s->exported.part && s->exported.format && s->exported.folder)) {
        return complain("give --part attention|mlp, --format tflite|onnx and -o DIR");
    }
    if (which == BENCH && s->n_prefill + s->n_decode + s->n_verified == 0) {
        return complain("-p and -n are both 0, which leaves nothing to time");
    }
    if (s->sustained_seconds > 0 && s->n_decode == 0) {
        return complain("--sustained times decoding, so -n cannot be 0");
    }
    if (s->sustained_seconds > 0 && s->n_verified > 0) {
        return complain("give --sustained or --verify, not both");
    }
    if (s->all_devices && (s->engine.devices || s->engine.placement)) {
        return complain("--all-devices takes the place of --device and --place");
    }
    if (s->no_pacing && s->sustained_seconds == 0) {
        return complain("--no-pacing needs --sustained TIME");
    }
    return which == RUN ? check_turns(s) && check_run(s) : which != PLAN || check_plan(s);
}

/* Fills in what follows from the options together. */
static void derive(settings *s)
{
    s->model = s->models[0];
    if (s->n_prefill == SIZE_MAX) {
        const size_t n_held = s->conversation.context_tokens;
        s->n_prefill = n_held > 0 && n_held < 512 ? n_held : 512;
    }
    s->conversation.flags = (s->single_turn ? JUNCO_CONVERSATION_SINGLE_TURN : 0U) |
                            (s->drop_oldest ? JUNCO_CONVERSATION_DROP_OLDEST : 0U) |
                            (s->no_speculation ? JUNCO_CONVERSATION_NO_SPECULATION : 0U);
    if (s->engine.max_read_bytes_per_s == JUNCO_MEMORY_UNLIMITED) {
        s->engine.max_read_bytes_per_s = 0;
    }
    s->sustained |= s->sustained_seconds > 0 && !s->no_pacing;
    s->engine.flags = (s->sustained ? JUNCO_ENGINE_SUSTAINED : 0U) |
                      (s->no_direct_io ? JUNCO_ENGINE_NO_DIRECT_IO : 0U) |
                      (s->strict ? JUNCO_ENGINE_STRICT : 0U) |
                      (s->reset_verdicts ? JUNCO_ENGINE_RESET_VERDICTS : 0U) |
                      (s->no_fp16 ? JUNCO_ENGINE_NO_FP16 : 0U);
    s->engine.library_folders = s->library_folders;
    s->reply.stop_strings = s->stops;
    s->reply.flags = s->ignore_eos ? JUNCO_REPLY_IGNORE_EOS : 0;
    s->reply.thinking =
        s->think ? JUNCO_THINKING_ON : (s->no_think ? JUNCO_THINKING_OFF : JUNCO_THINKING_DEFAULT);
}

bool parse_options(settings *s, command which, int argc, char **argv)
{
    *s = (settings){.n_prefill = SIZE_MAX, .n_decode = 64, .n_repeats = 1, .max_windows = SIZE_MAX};
    s->port = 8080;
    s->max_queue = 16;
    s->max_body_bytes = 16 << 20;
    junco_engine_options_init(&s->engine, sizeof s->engine);
    junco_conversation_options_init(&s->conversation, sizeof s->conversation);
    junco_reply_options_init(&s->reply, sizeof s->reply);
    junco_export_options_init(&s->exported, sizeof s->exported);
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
        } else if (s->n_models == most_models(which)) {
            return complain("\"%s\" is one argument too many%s", argv[i],
                            which == RUN ? "; give a prompt with -p TEXT" : "");
        } else {
            s->models[s->n_models++] = argv[i];
        }
    }
    s->no_speculation |= which & (PERPLEXITY | BENCH);
    derive(s);
    if (s->preload || which & (PERPLEXITY | BENCH)) { /* a figure is of one placement */
        s->engine.flags |= JUNCO_ENGINE_AWAIT_NPU;
    }
    return s->help || check(s, which, argv[0]);
}
