/* What the commands share. A function that returns bool or int has reported its own failure. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <junco.h>

#include <stdio.h>

enum { EXIT_USAGE = 2, EXIT_PLACEMENT = 3, MAX_REPEATS = 100, MAX_MODELS = 64 };

/* Of the server. */
enum { MAX_CHATS = 64, MAX_QUEUE = 64, MAX_BODY_BYTES = 1 << 30 };

typedef enum command {
    RUN = 1,
    TOKENIZE = 2,
    INSPECT = 4,
    PERPLEXITY = 8,
    BENCH = 16,
    PLAN = 32,
    DOCTOR = 64,
    COMPILE = 1 << 12,
    EXPORT = 1 << 13,
    SERVE = 1 << 14,
    PULL = 1 << 16,
    LIST = 1 << 17,
    REMOVE = 1 << 18,
    VERIFY = 1 << 19,
    PUSH = 1 << 20,
} command;

/* The commands that take names in the store, and no files. */
enum { MANAGING = PULL | LIST | REMOVE | VERIFY };

typedef enum media_kind { IMAGE, AUDIO } media_kind;

typedef struct media_path {
    media_kind kind;
    const char *path;
} media_path;

typedef struct settings {
    const char *model;
    const char *models[MAX_MODELS]; /* that one and any more, which few commands take */
    size_t n_models;
    const char *mmproj;
    const char *sha256, *package, *serial;
    bool aliases;
    const char *prompt;
    const char *file;
    const char *session, *schema_file, *tools_file, *tool_choice;
    const char *tool_results[JUNCO_MAX_TOOLS];
    size_t n_tool_results;
    bool drop_oldest, no_speculation;
    bool help, json, raw, ids, plain, think, no_think, ignore_eos, no_limits;
    bool sustained, no_pacing, no_direct_io, single_turn, preload;
    bool strict, report, profile, reset_verdicts, no_fp16, all_devices;
    const char *library_folders[JUNCO_MAX_LIBRARY_FOLDERS];
    float ttft_ms;
    double sustained_seconds;
    size_t n_top_logits;
    size_t n_prefill, n_decode, n_verified, depth, n_repeats, max_windows;
    media_path media[JUNCO_MAX_MESSAGE_MEDIA];
    size_t n_media, max_image_tokens;
    bool has_media_on_stdin;
    const char *stops[JUNCO_MAX_STOP_STRINGS];
    const char *host, *api_key, *allowed_origins, *allowed_hosts;
    size_t port, n_chats, max_queue;
    uint64_t max_body_bytes;
    junco_engine_options engine;
    junco_conversation_options conversation;
    junco_reply_options reply;
    junco_export_options exported;
} settings;

/* ---- options.c ---- */

/* argv[0] is the command's name. */
bool parse_options(settings *s, command which, int argc, char **argv);
void print_options(command which);
size_t most_models(command which);

/* ---- units.c ---- */

/* Takes 2.5G, 800MiB or plain bytes, and "unlimited" as JUNCO_MEMORY_UNLIMITED. `name` is that of
 * the option, for the complaint. */
bool parse_size(const char *name, const char *word, uint64_t *bytes);

/* Takes 90s, 1.5m or 1h. */
bool parse_duration(const char *name, const char *word, double *seconds);

typedef struct label {
    char text[32];
} label;

label size_label(uint64_t bytes); /* such as "2.50 GiB" */

/* ---- budget.c ---- */

typedef struct budget {
    junco_engine *engine;
    uint64_t total_bytes;   /* as memory_bytes in junco_engine_options, but for the whole process */
    uint64_t claimed_bytes; /* by the command */
} budget;

/* Some of the command's own memory. Set the first field and zero the second. */
typedef struct claim {
    budget *from; /* NULL counts nothing */
    uint64_t bytes;
} claim;

/* `total_bytes` is what the engine was opened with. */
void start_budget(budget *out, junco_engine *engine, uint64_t total_bytes);
bool change_budget(budget *b, uint64_t total_bytes);

/* Whether the user gave a size. `b` may be NULL. */
bool is_promised(const budget *b);

/* As succeeded_for(), explaining why the engine speaks of a smaller budget than the user gave. */
bool succeeded_within(const budget *b, const char *name, junco_status status,
                      const junco_error *error);

/* Raise a claim before allocating, and lower it after freeing. A failure leaves it as it was. */
bool set_claim(claim *c, uint64_t bytes, const char *what);
void end_claim(claim *c);

/* ---- input.c ---- */

/* A file or a pipe, with all that has been read of it. */
typedef struct source {
    const char *name; /* for messages */
    int fd;
    uint8_t *data;
    size_t size, capacity, limit;
    claim held; /* the data; decoders claim from the same budget */
    bool has_ended;
    bool was_stopped; /* the user ended it, so it may be shorter than it says */
    /* Optional, and called before each read. It may end the source; false is a failure. */
    bool (*wait)(struct source *in);
    void *user;
} source;

#define THE_END UINT64_MAX

/* Opens a file, or stdin for "-". `path` is borrowed. Close `out` after a failure too. */
bool open_source(source *out, const char *path, size_t limit);

/* Reads until `in` holds at least `size` bytes or has ended. Its data may move. */
bool read_until(source *in, uint64_t size);

void close_source(source *in);

/* Whether `path` is "-", or another name for what stdin reads. */
bool is_stdin(const char *path);

typedef struct text {
    char *data; /* followed by a NUL */
    size_t size;
    claim held;
} text;

void free_text(text *t);

/* For each byte given to junco_engine_tokenize(), whose tokens are the caller's. */
enum { BYTES_TO_TOKENIZE = 8 };

/* Reads a file, or stdin for "-". `from` may be NULL. Free `out` after a failure too. */
bool read_bytes(const char *path, size_t limit, budget *from, text *out);

/* The same, turning UTF-16 into UTF-8 and CRLF into LF, and dropping a byte order mark. */
bool read_text(const char *path, size_t limit, budget *from, text *out);

/* Copies an argument, so that "$(cat FILE)" is the same whichever system saved the file. */
bool take_text(const char *argument, text *out);

/* ---- output.c ---- */

/* Prints "junco: ..." as one line on stderr. */
void report_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, yielding false. A macro, so that analysers see the value. */
#define complain(...) (report_failure(__VA_ARGS__), false)

typedef struct complaint {
    char line[1024];
} complaint;

/* Until it is called with NULL, this thread's failures are put there and not printed. */
void divert_failures(complaint *to);

/* True for JUNCO_OK; otherwise complains with the error's message. */
bool succeeded(junco_status status, const junco_error *error);

/* The same, with the name of the file that it is about before the message. */
bool succeeded_for(const char *name, junco_status status, const junco_error *error);

/* The exit status for the last failure that those two have reported. */
int failure_status(void);

/* On a terminal, control characters that could take it over are shown as U+FFFD. */
void write_text(FILE *stream, const char *data, size_t size);

void json_string(const char *data, size_t size);
void json_optional(const char *string);            /* null for NULL */
void json_number(double value, int digits);        /* null unless it is finite */
void json_field(const char *name, double value);   /* with a comma before it */
void json_bytes(const char *name, uint64_t bytes); /* the same; null for no limit */
void json_tokens(const junco_token *tokens, size_t n_tokens);
void json_engine(junco_engine *engine); /* the fields that say where it ran */
void json_memory(junco_engine *engine); /* the fields "memory" and "weights" */

junco_weight_stats weight_stats(junco_engine *engine);

/* If any weights are streamed, says how many and why, between `before` and `after`. */
void print_streaming(FILE *stream, const char *before, const budget *b, const char *after);

/* ---- interrupt.c ---- */

/* Until it is released, the first Ctrl-C is noted, and cancels `to_cancel` unless that is NULL. A
 * second ends the program at once. */
void catch_interrupt(junco_conversation *to_cancel);
bool is_interrupted(void);
void release_interrupt(void);

/* ---- session.c ---- */

/* An engine and one conversation, as the settings describe them. */
typedef struct session {
    junco_engine *engine;
    junco_conversation *conversation;
    char *mmproj; /* the path of the one attached, or NULL */
    budget memory;
    bool reports; /* its placement, as it closes */
    bool profiles;
    char last_warning[256];
} session;

bool open_session(session *out, const settings *s);
void close_session(session *open);

/* ---- placement.c ---- */

label devices_used(junco_engine *engine);   /* such as "cpu" or "gpu+cpu" */
void json_placement(junco_engine *engine);  /* that field and "npu", after commas */
void print_placement(junco_engine *engine); /* a table on stderr */

/* The engine's log, whose `user` is the session. */
void warn_of_fallback(void *user, junco_log_level level, const char *line);

/* ---- profile.c ---- */

void print_profile(junco_engine *engine); /* a table on stderr */
void json_profile(junco_engine *engine);  /* that field after a comma, if there are any rows */

/* ---- npu.c ---- */

void json_npu(junco_engine *engine); /* the field */
bool compile_command(const settings *s);
bool export_command(const settings *s);

/* ---- mmproj.c ---- */

/* Attaches the file that --mmproj names. Without one it looks beside the model, unless the engine
 * has encoders already or takes none. */
bool attach_mmproj(const settings *s, session *open);

/* Only looks beside the model, and finding none that fits is no failure. */
bool attach_any_mmproj(const settings *s, session *open);

/* ---- draft.c ---- */

/* The media of the user's next message. */
typedef struct draft {
    const settings *s;
    session *open;
    struct attachment *attachments;
    size_t n_attachments;
    junco_message *message; /* holds just the attachments, or is NULL until it is made again */
    claim held;             /* what the message holds */
} draft;

draft empty_draft(const settings *s, session *open);

/* Reads a file, and checks that the conversation can take it. A failure leaves the rest intact. */
bool attach_file(draft *d, media_kind kind, const char *path);

/* The same for each file of --image and --audio. */
bool attach_given_files(draft *d);

/* Sends the attachments followed by `words`. They stay until the draft is cleared. */
bool send_draft(draft *d, const char *words, junco_reply **reply);

void clear_draft(draft *d);

/* ---- listen.c ---- */

/* Adds the clip in `in` to the draft's message. The model reads a live one as it arrives. */
bool add_clip(draft *d, source *in);

/* ---- paths.c ---- */

/* The file that someone means by what they typed, pasted or dragged into a terminal, for the caller
 * to free. NULL if memory ran out. */
char *typed_path(const char *typed);

/* What follows the last slash. */
const char *base_name(const char *path);

/* ---- inspect.c ---- */

/* The type that takes the most bytes, or "" for a file with no tensors. */
label main_tensor_type(junco_inspection *inspection);

/* ---- The commands, which return whether they succeeded ---- */

bool run_command(const settings *s);
bool tokenize_command(const settings *s);
bool inspect_command(const settings *s);
bool plan_command(const settings *s);
bool perplexity_command(const settings *s);
bool bench_command(const settings *s);
bool doctor_command(const settings *s);
bool serve_command(const settings *s);

/* These load the libraries of the server and of the store, or complain of the one that is missing.
 */
bool can_serve(void);
bool can_pull(void);

/* ---- store/ ---- */

bool check_store_options(const settings *s, command which, const char *name);

/* Runs a command with the paths of the stored models that its settings name. `run` and `serve`
 * pull them. */
bool with_stored_models(settings *s, command which, bool (*run)(const settings *s));

bool pull_command(const settings *s);
bool list_command(const settings *s);
bool remove_command(const settings *s);
bool verify_command(const settings *s);
bool push_command(const settings *s);

/* ---- bench.c, bench_verify.c and sustained.c ---- */

double now_seconds(void);

/* It sorts the values, of which there is at least one. */
double median(double *values, size_t count);

/* Where the benchmark runs, and what it streams. */
void print_setup(FILE *stream, const settings *s, const session *open);

/* Decodes `ids`, of which there are s->depth + s->n_decode, over and over. */
bool sustain(const settings *s, const session *open, const junco_token *ids);

/* The median seconds of a pass over s->n_verified tokens, and of one over a single token. */
typedef struct verifying {
    double seconds, token_seconds;
} verifying;

/* The first is how many `ids` the second needs after those of the depth. */
size_t verifying_tokens(const settings *s);
bool time_verifying(const settings *s, const session *open, const junco_token *ids, verifying *out);

/* ---- reply.c and chat.c ---- */

/* Shows a reply as it comes, or as JSON at the end, and closes it. Ctrl-C cancels it. */
bool show_reply(const settings *s, session *open, junco_reply *reply, junco_reply_stats *stats);

bool chat(const settings *s, session *open);

#endif
