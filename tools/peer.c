/* Runs an installed llama.cpp library, as a reference and as a peer to time.
 *
 *   peer LIBLLAMA MODEL [key=value ...]
 *
 * The prebuilt library comes with no header, so this file knows the layouts of two releases: 0.9.0
 * (npm's @node-llama-cpp 3.22.3) and 1.0.0-dev (llama-cpp-python 0.3.38). It checks their default
 * values before it trusts them.
 *
 * Settings, with their defaults:
 *   t=2 ctx=4096 repack=1 fa=1 log=0
 *   lazy=1     load tensors lazily: 0 never, 1 the largest, 2 wherever it can
 *   kv=1       the cache's type: 0 F32, 1 F16, 8 Q8_0
 *   cpu=PATH   a CPU variant, such as libggml-cpu-haswell.so; by default the best beside LIBLLAMA
 *
 * One of three jobs:
 *   pp=512 tg=64           prints prefill_tok_s and decode_tok_s as JSON, after a warm-up
 *   prompt=TEXT n=1        prints greedy text token by token, then prompt_tokens=N to stderr
 *   ids=1,2,3 logits=FILE  writes the float32 logits of every position. Each negative id stands for
 *                          the next row of rows=FILE: float32 embeddings, as an encoder makes them
 */
#include <dlfcn.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_TOKENS = 2048, LOG_LEVEL_ERROR = 4 };

/* llama.cpp's parameter structs travel by value in memory, so a larger one can stand in. */
typedef union parameters {
    uint8_t u8[1024];
    int32_t i32[256];
    void *align;
} parameters;

/* Indices into i32, then byte offsets. */
enum { MODEL_LAZY = 7 };
enum { CONTEXT_SIZE = 0, CONTEXT_BATCH = 1, CONTEXT_UBATCH = 2 };
enum { CONTEXT_THREADS = 7, CONTEXT_BATCH_THREADS = 8, CONTEXT_FLASH = 13 };
enum { CONTEXT_KEY_TYPE = 26, CONTEXT_VALUE_TYPE = 27 };
enum { MODEL_REPACK = 74, CONTEXT_FLAGS_0_9 = 136, CONTEXT_FLAGS_1_0 = 144, FLAG_SWA_FULL = 4 };

typedef struct batch {
    int32_t n_tokens;
    const int32_t *ids;
    const float *rows; /* in place of ids */
    void *unused[3];
    const int8_t *want_logits;
} batch;

typedef struct session {
    void *context;
    void *vocab;
    int n_vocab;
    int row_length;
} session;

static void *library;
static char **settings; /* ends in NULL */

static _Noreturn void die(const char *what, const char *detail)
{
    fprintf(stderr, "peer: %s %s\n", what, detail);
    exit(1);
}

typedef void (*function)(void);

static function find(const char *name)
{
    const union {
        void *object;
        function code;
    } symbol = {dlsym(library, name)};
    if (!symbol.object) {
        die("the library has no function", name);
    }
    return symbol.code;
}

/* The library's function `name`, given its result and parameter types. */
#define LLAMA(result, name, ...) ((result (*)(__VA_ARGS__))find(#name))

static char *text_setting(const char *key)
{
    const size_t size = strlen(key);
    for (char **setting = settings; *setting; setting++) {
        if (strncmp(*setting, key, size) == 0 && (*setting)[size] == '=') {
            return *setting + size + 1;
        }
    }
    return NULL;
}

static int int_setting(const char *key, int fallback)
{
    const char *text = text_setting(key);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

typedef void (*logger)(int level, const char *text, void *user);

static void log_errors(int level, const char *text, void *user)
{
    (void)user;
    if (level == LOG_LEVEL_ERROR) {
        fputs(text, stderr);
    }
}

static void *load_cpu_backend(char *library_path)
{
    const char *variant = text_setting("cpu");
    if (variant) {
        if (!LLAMA(void *, ggml_backend_load, const char *)(variant)) {
            die("cannot load", variant);
        }
    } else if (LLAMA(size_t, ggml_backend_reg_count, void)() == 0) {
        LLAMA(void, ggml_backend_load_all_from_path, const char *)(dirname(library_path));
    }
    void *backend = LLAMA(void *, ggml_backend_reg_by_name, const char *)("CPU");
    if (!backend) {
        die("found no CPU back end in", library_path);
    }
    LLAMA(void, llama_backend_init, void)();
    return backend;
}

static void *open_model(const char *path)
{
    parameters p = LLAMA(parameters, llama_model_default_params, void)();
    if (p.i32[MODEL_LAZY] != 1 || p.u8[MODEL_REPACK] != 1) {
        die("this release has an unknown layout of", "llama_model_params");
    }
    p.i32[MODEL_LAZY] = int_setting("lazy", 1);
    p.u8[MODEL_REPACK] = (uint8_t)int_setting("repack", 1);
    void *model = LLAMA(void *, llama_model_load_from_file, const char *, parameters)(path, p);
    if (!model) {
        die("cannot load", path);
    }
    return model;
}

/* Without a pool, a build that lacks OpenMP starts its threads again for every token. */
static void attach_pool(void *context, void *backend, int n_threads)
{
    parameters p = {0};
    LLAMA(void, ggml_threadpool_params_init, parameters *, int)(&p, n_threads);
    const function create = LLAMA(function, ggml_backend_reg_get_proc_address, void *,
                                  const char *)(backend, "ggml_threadpool_new");
    void *pool = ((void *(*)(parameters *))create)(&p);
    LLAMA(void, llama_attach_threadpool, void *, void *, void *)(context, pool, NULL);
}

static void *open_context(void *model, void *backend)
{
    static const uint8_t default_flags[] = {0, 1, 1, 1, 1, 0};
    parameters p = LLAMA(parameters, llama_context_default_params, void)();
    const bool old = strncmp(LLAMA(const char *, llama_version, void)(), "0.9.", 4) == 0;
    uint8_t *flags = p.u8 + (old ? CONTEXT_FLAGS_0_9 : CONTEXT_FLAGS_1_0);
    if (p.i32[CONTEXT_BATCH] != MAX_TOKENS || p.i32[CONTEXT_UBATCH] != 512 ||
        p.i32[CONTEXT_THREADS] != 4 || p.i32[CONTEXT_BATCH_THREADS] != 4 ||
        p.i32[CONTEXT_FLASH] != -1 || memcmp(flags, default_flags, sizeof default_flags) != 0) {
        die("this release has an unknown layout of", "llama_context_params");
    }
    const int n_threads = int_setting("t", 2);
    p.i32[CONTEXT_SIZE] = int_setting("ctx", 4096);
    p.i32[CONTEXT_THREADS] = p.i32[CONTEXT_BATCH_THREADS] = n_threads;
    p.i32[CONTEXT_FLASH] = int_setting("fa", 1);
    p.i32[CONTEXT_KEY_TYPE] = p.i32[CONTEXT_VALUE_TYPE] = int_setting("kv", 1);
    flags[FLAG_SWA_FULL] = 0; /* as in llama.cpp's own programs */
    void *context = LLAMA(void *, llama_init_from_model, void *, parameters)(model, p);
    if (!context) {
        die("cannot create", "a context");
    }
    attach_pool(context, backend, n_threads);
    return context;
}

/* Index -1 is the last token. Fetching logits waits for the computation. */
static const float *logits_at(const session *s, int index)
{
    return LLAMA(float *, llama_get_logits_ith, void *, int)(s->context, index);
}

static void decode(const session *s, batch tokens)
{
    if (LLAMA(int, llama_decode, void *, batch)(s->context, tokens) != 0) {
        die("llama_decode", "failed");
    }
}

static const float *feed(const session *s, const int32_t *ids, int n_ids)
{
    decode(s, (batch){.n_tokens = n_ids, .ids = ids});
    return logits_at(s, -1);
}

/* Tokens a second over `n_ids` tokens that are fed `step` at a time. */
static double rate(const session *s, const int32_t *ids, int n_ids, int step)
{
    if (n_ids == 0) {
        return 0;
    }
    feed(s, ids, step); /* the warm-up that llama-bench does */
    void *memory = LLAMA(void *, llama_get_memory, void *)(s->context);
    LLAMA(void, llama_memory_clear, void *, bool)(memory, false);
    const double start_s = now_s();
    for (int i = 0; i < n_ids; i += step) {
        feed(s, ids + i, step);
    }
    const double elapsed_s = now_s() - start_s;
    LLAMA(void, llama_memory_clear, void *, bool)(memory, false);
    return n_ids / elapsed_s;
}

static void time_throughput(const session *s, int n_prefill, int n_decode)
{
    if (n_prefill < 0 || n_prefill > MAX_TOKENS || n_decode < 0 || n_decode > MAX_TOKENS) {
        die("pp and tg must be", "0 to 2048");
    }
    int32_t ids[MAX_TOKENS];
    for (uint32_t i = 0; i < MAX_TOKENS; i++) {
        ids[i] = (int32_t)((i + 1) * 2654435761U % (uint32_t)s->n_vocab);
    }
    const double prefill = rate(s, ids, n_prefill, n_prefill);
    const double decode = rate(s, ids, n_decode, 1);
    printf("{\"prefill_tok_s\": %.4f, \"decode_tok_s\": %.4f}\n", prefill, decode);
}

static int32_t most_likely(const float *logits, int n_vocab)
{
    int32_t best = 0;
    for (int32_t id = 1; id < n_vocab; id++) {
        if (logits[id] > logits[best]) {
            best = id;
        }
    }
    return best;
}

static void generate(const session *s, const char *prompt, int n_new)
{
    int32_t ids[MAX_TOKENS];
    const int n_prompt = LLAMA(int, llama_tokenize, void *, const char *, int, int32_t *, int, bool,
                               bool)(s->vocab, prompt, (int)strlen(prompt), ids, MAX_TOKENS, 1, 1);
    if (n_prompt <= 0) {
        die("the prompt must have", "1 to 2048 tokens");
    }
    for (int i = 0; i < n_new; i++) {
        ids[0] = most_likely(feed(s, ids, i == 0 ? n_prompt : 1), s->n_vocab);
        char piece[256];
        const int size = LLAMA(int, llama_token_to_piece, void *, int32_t, char *, int, int,
                               bool)(s->vocab, ids[0], piece, sizeof piece, 0, true);
        printf("%.*s", size > 0 ? size : 0, piece);
        fflush(stdout);
    }
    putchar('\n');
    fprintf(stderr, "prompt_tokens=%d\n", n_prompt);
}

/* The caller frees them. */
static float *read_rows(const session *s, FILE *file, int n_rows)
{
    const size_t size = sizeof(float) * (size_t)s->row_length * (size_t)n_rows;
    float *rows = malloc(size);
    if (!rows || !file || fread(rows, size, 1, file) != 1) {
        die("cannot read a row for each negative id from", "rows=FILE");
    }
    return rows;
}

static void dump_logits(const session *s, char *list, const char *path)
{
    int32_t ids[MAX_TOKENS];
    int8_t want_logits[MAX_TOKENS];
    int n_ids = 0;
    for (const char *id = strtok(list, ","); id; id = strtok(NULL, ",")) {
        if (n_ids == MAX_TOKENS) {
            die("there are more ids than", "2048");
        }
        want_logits[n_ids] = 1;
        ids[n_ids++] = (int32_t)strtol(id, NULL, 10);
    }
    const char *rows_path = text_setting("rows");
    FILE *rows_file = rows_path ? fopen(rows_path, "rb") : NULL;
    FILE *file = fopen(path, "wb");
    bool written = file != NULL;
    for (int start = 0, end = 0; written && start < n_ids; start = end) {
        while (end < n_ids && (ids[end] < 0) == (ids[start] < 0)) {
            end++;
        }
        float *rows = ids[start] < 0 ? read_rows(s, rows_file, end - start) : NULL;
        decode(s, (batch){.n_tokens = end - start,
                          .ids = rows ? NULL : ids + start,
                          .rows = rows,
                          .want_logits = want_logits});
        for (int i = 0; written && i < end - start; i++) {
            written = fwrite(logits_at(s, i), sizeof(float) * (size_t)s->n_vocab, 1, file) == 1;
        }
        free(rows);
    }
    if (rows_file) {
        (void)fclose(rows_file);
    }
    if (!file || fclose(file) != 0 || !written) {
        die("cannot write", path);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        die("usage:", "peer LIBLLAMA MODEL [key=value ...]");
    }
    settings = argv + 3;
    library = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL);
    if (!library) {
        die("cannot open", dlerror());
    }
    if (!int_setting("log", 0)) {
        LLAMA(void, llama_log_set, logger, void *)(log_errors, NULL);
    }
    void *backend = load_cpu_backend(argv[1]);
    void *model = open_model(argv[2]);
    session s = {.context = open_context(model, backend)};
    s.vocab = LLAMA(void *, llama_model_get_vocab, void *)(model);
    s.n_vocab = LLAMA(int, llama_vocab_n_tokens, void *)(s.vocab);
    s.row_length = LLAMA(int, llama_model_n_embd, void *)(model);

    const char *prompt = text_setting("prompt");
    char *ids = text_setting("ids");
    const char *logits_path = text_setting("logits");
    if (prompt) {
        generate(&s, prompt, int_setting("n", 1));
    } else if (ids && logits_path) {
        dump_logits(&s, ids, logits_path);
    } else {
        time_throughput(&s, int_setting("pp", 512), int_setting("tg", 64));
    }
    return 0;
}
