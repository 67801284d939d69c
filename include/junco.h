/* junco: runs large language models from GGUF and .litertlm files on Android and Linux.
 *
 * An ENGINE is one loaded model. It makes CONVERSATIONS, each a history of MESSAGES and a cache of
 * the tokens that the model has read. Sending a message gives a REPLY, which is read as a stream
 * of EVENTS. Below that sit tokenize, prefill, decode and logits. A message may hold MEDIA, images
 * and audio, which the engine's ENCODERS turn into tokens.
 *
 * Ownership. A function that makes a handle stores it in `*out`, or NULL if it fails. The caller
 * releases it once, with the matching close function; closing NULL does nothing. Handles may be
 * closed in any order, since each keeps alive what it needs. Arguments are copied unless their
 * comment says otherwise. A `const` pointer that junco returns is borrowed.
 *
 * Threads. Any number of threads may use an engine at once. A conversation and its reply belong to
 * one thread at a time, apart from cancelling. No handle may be closed during a call that uses it.
 *
 * Failure. The library never prints, exits or aborts. A function that can fail returns a status
 * and describes the failure in `error`, which may be NULL. Any such function may return
 * JUNCO_ERR_ARGUMENT or JUNCO_ERR_MEMORY. Handles stay usable after every failure.
 *
 * Growth. Later versions add values to enums, so ignore those you do not know, and add fields to
 * the end of structs. Start each options struct with its init function, as in
 * `junco_reply_options_init(&options, sizeof options)`. NULL options mean the defaults.
 *
 * Formats. A .litertlm model is run by Google's LiteRT-LM library, which is opened at run time. It
 * takes messages and gives text, but has no tokens, logits, budget or plan: what needs those is
 * JUNCO_ERR_UNSUPPORTED. docs/litertlm.md lists every difference.
 *
 * All text is UTF-8.
 */
#ifndef JUNCO_H
#define JUNCO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JUNCO_API __attribute__((visibility("default")))

/* ---- Basics ---------------------------------------------------------------------------------- */

typedef enum junco_status {
    JUNCO_OK = 0,
    JUNCO_ERR_ARGUMENT = 1,     /* the caller passed something that the function does not take */
    JUNCO_ERR_IO = 2,           /* a file could not be opened, read or mapped */
    JUNCO_ERR_FORMAT = 3,       /* the model file is damaged or contradicts itself */
    JUNCO_ERR_UNSUPPORTED = 4,  /* the input is valid, but junco cannot run it */
    JUNCO_ERR_MEMORY = 5,       /* memory or threads ran out, or the budget is too small */
    JUNCO_ERR_CONTEXT_FULL = 6, /* the tokens do not fit the conversation's context */
    JUNCO_ERR_CANCELLED = 7,    /* the work was cancelled */
    JUNCO_ERR_TEMPLATE = 8,     /* the chat template is invalid or refused the messages */
    JUNCO_ERR_LIMIT = 9,        /* the input is past a documented limit */
    JUNCO_ERR_PLACEMENT = 10,   /* in strict mode, a part could not run on its first choice */
} junco_status;

/* Filled in by a function that fails. Every `error` argument may be NULL. */
typedef struct junco_error {
    junco_status status;
    char message[508]; /* one line of UTF-8 that names the cause and the remedy */
} junco_error;

typedef int32_t junco_token;

typedef struct junco_engine junco_engine;
typedef struct junco_conversation junco_conversation;
typedef struct junco_message junco_message;
typedef struct junco_reply junco_reply;
typedef struct junco_inspection junco_inspection;
typedef struct junco_buffer junco_buffer;

enum {
    JUNCO_MAX_THREADS = 64,
    JUNCO_MAX_LIBRARY_FOLDERS = 32,
    JUNCO_MAX_CONTEXT_TOKENS = 1 << 20,
    JUNCO_MAX_CHUNK_TOKENS = 4096,
    JUNCO_MAX_NPU_CHUNK_TOKENS = 512,
    JUNCO_MAX_DRAFT_TOKENS = 15,
    JUNCO_MAX_MESSAGE_BYTES = 8 << 20,
    JUNCO_MAX_TEXT_BYTES = 64 << 20, /* of a whole prompt, or of a text to tokenize */
    JUNCO_MAX_STOP_STRINGS = 64,
    JUNCO_MAX_STOP_BYTES = 1024, /* of each stop string */
    JUNCO_MAX_MESSAGE_MEDIA = 256,
    JUNCO_MAX_JSON_BYTES = 1 << 20, /* of a schema, of all the tools, or of a call's arguments */
    JUNCO_MAX_JSON_DEPTH = 64,
    JUNCO_MAX_TOOLS = 128, /* declared for a reply, or called in a message */
    JUNCO_MAX_IMAGE_PIXELS = 1 << 27,
    JUNCO_MAX_IMAGE_SIDE = 65535,
    JUNCO_MIN_IMAGE_TOKENS = 70,
    JUNCO_MAX_IMAGE_TOKENS = 1120,
    JUNCO_MAX_AUDIO_SECONDS = 1200, /* of each clip */
    JUNCO_MAX_AUDIO_CHANNELS = 64,
    JUNCO_MIN_SAMPLE_RATE = 1000,
    JUNCO_MAX_SAMPLE_RATE = 768000,
};

/* The library's version, such as "0.1.0". */
JUNCO_API const char *junco_version(void);

/* Releases an array that junco_engine_tokenize() or junco_engine_detokenize() made. */
JUNCO_API void junco_free(void *memory);

/* ---- Engines --------------------------------------------------------------------------------- */

typedef enum junco_log_level { JUNCO_LOG_INFO = 0, JUNCO_LOG_WARNING = 1 } junco_log_level;

typedef struct junco_engine_options {
    size_t struct_size;
    /* 0, the default, is one for each core that is not a small one. */
    size_t n_threads;
    /* The highest CPU kernel tier to use, such as "avx2" or "dotprod". NULL, the default, is the
     * one that the environment variable JUNCO_CPU names, or else the best that the CPU has. */
    const char *cpu_tier;
    /* JUNCO_ENGINE_* values joined with `|`; none by default. */
    uint64_t flags;
    /* The most that may be resident: weights, caches, scratch and encoders, with 12 MiB for the
     * program around them. Weights that do not fit are streamed from the file for each token. 0,
     * the default, takes nine tenths of what the system and any cgroup have available, and is
     * exceeded rather than fail. Memory that the caller owns, such as a message, is not counted. */
    uint64_t memory_bytes;
    /* Holds streaming to this speed, to try a phone's flash on a faster machine; 0 does not. */
    uint64_t max_read_bytes_per_s;
    /* Where to run: "cpu" (NULL, the default), "gpu", "npu", a chain to try in order, such as
     * "npu,gpu,cpu", or "auto" for whichever is fastest. Every chain ends in the CPU. A device is
     * loaded and tried when it is first needed, and junco_engine_placement() tells what ran where.
     * "npu" stands for "qnn,litert,nnapi", and takes only prefill's projections and MLPs. */
    const char *devices;
    /* Optional exceptions, of which the later win, as in "prefill.mlp=npu,gpu,decode=cpu". Each is
     * for a phase (prefill, decode), a part (projections, attention, mlp, head, and in prefill
     * vision and audio) or both. */
    const char *placement;
    /* Optional: where to look first for the libraries of devices. */
    const char *const *library_folders;
    size_t n_library_folders;
    /* Where verdicts on devices, compiled shaders and graphs are kept; "" keeps none. NULL, the
     * default, is devices/ in $JUNCO_CACHE, $XDG_CACHE_HOME/junco or ~/.cache/junco. */
    const char *cache_folder;
    /* Optional. After a reply or a prefill it gets the summary of each row of the placement that is
     * new, as a warning if the row is a fallback or unverified. It runs on that call's thread,
     * holding no lock.
     */
    void (*log)(void *user, junco_log_level level, const char *line);
    void *log_user;
    /* The chip to compile for, such as "SM8650". NULL, the default, is this device's. On a
     * workstation it is the chip that Qualcomm's emulator plays. */
    const char *soc;
    /* The tokens that an NPU takes at a time; fewer are padded. 0, the default, is 64. */
    size_t npu_chunk_tokens;
    /* The most that compiled graphs take in the cache folder. 0, the default, is 8 GiB. */
    uint64_t npu_cache_bytes;
} junco_engine_options;

#define JUNCO_MEMORY_UNLIMITED UINT64_MAX

enum {
    /* Loads only the tokenizer, so the file needs no weights that junco can run. Such an engine
     * starts no thread, makes no conversation and measures nothing. */
    JUNCO_ENGINE_TOKENIZER_ONLY = 1,
    /* Starts in the mode of junco_engine_set_sustained(). */
    JUNCO_ENGINE_SUSTAINED = 2,
    /* Streams through the page cache, as it does anyway where direct I/O is not allowed. */
    JUNCO_ENGINE_NO_DIRECT_IO = 4,
    /* A part that cannot run on the first device of its chain, or cannot be confirmed to, is
     * JUNCO_ERR_PLACEMENT. */
    JUNCO_ENGINE_STRICT = 8,
    /* Tries devices afresh, whatever was remembered of them, crashes included. */
    JUNCO_ENGINE_RESET_VERDICTS = 16,
    /* Keeps a GPU, or NNAPI, from multiplying in 16-bit floats. */
    JUNCO_ENGINE_NO_FP16 = 32,
    /* Work waits for an NPU's graphs, as in strict mode, and does not run elsewhere meanwhile. */
    JUNCO_ENGINE_AWAIT_NPU = 64,
};

JUNCO_API void junco_engine_options_init(junco_engine_options *options, size_t struct_size);

/* Opens the model at `path`, which may be any part of a split model. The file is mapped, not
 * copied, and must not change while the engine or anything made from it is open. Fails with
 * JUNCO_ERR_IO, JUNCO_ERR_FORMAT or JUNCO_ERR_UNSUPPORTED, or with JUNCO_ERR_MEMORY and the
 * smallest budget that would do. It reads only the header: weights are read when they are first
 * used. */
JUNCO_API junco_status junco_engine_open(junco_engine **out, const char *path,
                                         const junco_engine_options *options, junco_error *error);

/* The same for `length` bytes (0: up to the end) at any `offset` of `fd`, such as an uncompressed
 * asset in an APK. The descriptor stays the caller's, who may close it at once. */
JUNCO_API junco_status junco_engine_open_fd(junco_engine **out, int fd, uint64_t offset,
                                            uint64_t length, const junco_engine_options *options,
                                            junco_error *error);

/* The same for memory that stays the caller's. It is not copied, and must stay unchanged until the
 * engine and everything made from it are closed. It cannot be streamed, and no budget counts it. */
JUNCO_API junco_status junco_engine_open_memory(junco_engine **out, const void *data, size_t size,
                                                const junco_engine_options *options,
                                                junco_error *error);

JUNCO_API void junco_engine_close(junco_engine *engine);

/* A number that the file does not give is 0, and a string is "". */
typedef struct junco_model_info {
    const char *name;
    const char *architecture; /* such as "qwen35" or "llama" */
    uint64_t file_bytes;      /* of all the parts of a split model */
    size_t n_files;
    uint64_t n_parameters;
    size_t n_layers;
    size_t embedding_length;
    size_t n_vocab; /* ids run from 0 to n_vocab - 1, and each has a logit */
    size_t trained_context_tokens;
    uint64_t layer_macs;    /* multiply-adds of a prompt's token in the layers' matrices */
    uint64_t decode_bytes;  /* weight bytes read to decode one token */
    junco_token bos_token;  /* what a prompt without a template starts with, or -1 for nothing */
    bool has_chat_template; /* without one, only junco_conversation_complete() generates */
    bool can_think;
    bool takes_mmproj;  /* junco runs this family's encoders: see junco_engine_attach_mmproj() */
    uint32_t encoders;  /* the JUNCO_ENCODER_* values that the file itself holds */
    const char *format; /* "gguf" or "litertlm" */
    /* Of a .litertlm file: the devices that it allows for text, such as "cpu,gpu", and the chip
     * that it was compiled for, such as "Qualcomm SM8750". */
    const char *backends;
    const char *npu_target;
} junco_model_info;

/* What an engine was asked to compute with. junco_engine_placement() tells what it really used. */
typedef struct junco_engine_info {
    const char *device;   /* `devices` of its options, such as "cpu" */
    const char *cpu_tier; /* the kernels in use, such as "i8mm" or "avx2" */
    size_t n_threads;
    double load_seconds;
} junco_engine_info;

/* Both results live until the engine is closed. */
JUNCO_API const junco_model_info *junco_engine_model(const junco_engine *engine);
JUNCO_API const junco_engine_info *junco_engine_describe(const junco_engine *engine);

/* The most that this machine can do with an engine's threads and kernel tier. */
typedef struct junco_machine_limits {
    double int8_macs_per_s;     /* multiply-adds on values in registers: the ceiling of prefill */
    double read_bytes_per_s;    /* from memory larger than the caches: the ceiling of decode */
    double storage_bytes_per_s; /* of streaming the model's file; 0 if it has none */
} junco_machine_limits;

/* Fills the first `struct_size` bytes of `limits`. It keeps every thread of the engine busy for
 * about a second, and needs a buffer larger than the CPU's caches meanwhile, within the budget. */
JUNCO_API junco_status junco_engine_measure(junco_engine *engine, junco_machine_limits *limits,
                                            size_t struct_size, junco_error *error);

/* The memory of the whole process, as the kernel counts it. */
typedef struct junco_memory_usage {
    uint64_t rss_bytes;      /* VmRSS: everything resident, mapped weights included */
    uint64_t peak_rss_bytes; /* VmHWM */
    uint64_t anon_bytes;     /* RssAnon + RssShmem: what cannot be dropped and read back */
    /* The kernel keeps no peak of anon_bytes. This is the largest of the engine's samples: after
     * loading, at the first token and the end of each reply, and in each call of the function. */
    uint64_t peak_anon_bytes;
} junco_memory_usage;

/* Fills the first `struct_size` bytes of `usage`. Fails with JUNCO_ERR_IO without /proc. */
JUNCO_API junco_status junco_engine_memory(junco_engine *engine, junco_memory_usage *usage,
                                           size_t struct_size, junco_error *error);

/* Changes the budget, as in junco_engine_options, from any thread: on Android, in onTrimMemory().
 * It waits for at most a chunk or a layer of running work, and the memory is free when it returns,
 * apart from what a reply holds for drafts, which makes way at its next pass. Conversations carry
 * on with the same results. A budget too small for what they hold is JUNCO_ERR_MEMORY, with the
 * smallest that would do, and leaves the old one in force. */
JUNCO_API junco_status junco_engine_set_memory(junco_engine *engine, uint64_t memory_bytes,
                                               junco_error *error);

/* Reads in the next matrix of those that stay resident, which the first prompt would otherwise wait
 * for. Start `*progress` at 0, and call until it is 1: it is the share of their bytes that is done.
 * Stopping early is harmless. The first call also tries the text model's devices. An engine that
 * waits for an NPU's graphs counts them as the first half. */
JUNCO_API junco_status junco_engine_preload(junco_engine *engine, double *progress,
                                            junco_error *error);

/* Where the model's weights are now, and what streaming has cost since the engine was opened. */
typedef struct junco_weight_stats {
    uint64_t budget_bytes;
    uint64_t resident_bytes;
    uint64_t streamed_bytes; /* read again for each decoded token, or span of a prompt */
    uint64_t read_bytes;
    double read_seconds;
    double wait_seconds;        /* that the model stood idle for those reads */
    double first_layer_seconds; /* from the start of opening until a layer had run; 0 before */
    bool uses_direct_io;        /* which leaves nothing in the page cache */
} junco_weight_stats;

/* Fills the first `struct_size` bytes of `stats`. */
JUNCO_API junco_status junco_engine_weights(junco_engine *engine, junco_weight_stats *stats,
                                            size_t struct_size, junco_error *error);

/* In sustained mode an engine rests between tokens and chunks as the device nears its thermal
 * limit, so that it runs evenly instead of being throttled, and tells Android how long its work
 * takes. No result changes. Safe from any thread. */
JUNCO_API void junco_engine_set_sustained(junco_engine *engine, bool is_sustained);

typedef struct junco_heat {
    const char *source; /* "android", "sysfs", or "" if the device tells nothing */
    double headroom;    /* as Android's: it rises with heat, and 1 is severe throttling; or NaN */
    double duty; /* the share of the time that the engine lets itself work: 1 unless sustained */
    double rest_seconds; /* in all, since the engine was opened */
} junco_heat;

/* Fills the first `struct_size` bytes of `heat`, in either mode. It is at most a second old. */
JUNCO_API junco_status junco_engine_heat(junco_engine *engine, junco_heat *heat, size_t struct_size,
                                         junco_error *error);

/* ---- Placement ------------------------------------------------------------------------------- */

typedef struct junco_passed_over {
    const char *device;
    const char *reason;
} junco_passed_over;

/* What one part has done on one device in one phase, since the engine was opened. */
typedef struct junco_placement_row {
    const char *phase;       /* "prefill" or "decode" */
    const char *part;        /* as in `placement` of junco_engine_options; of a .litertlm, "text" */
    const char *device;      /* "cpu", "gpu", "qnn", "litert" or "nnapi"; of a .litertlm, "npu" */
    const char *device_name; /* such as "Adreno (TM) 750"; of the CPU, its kernel tier */
    bool is_fallback;        /* it is not the first of a chain that was given */
    size_t n_layers;
    uint64_t n_tokens; /* without rejected drafts; of vision, patches */
    double seconds;
    uint64_t n_submissions;      /* to a device, each counted for the part that it starts with */
    uint64_t copied_bytes;       /* between the CPU's memory and the device's, weights included */
    uint64_t copied_cache_bytes; /* those of them that were keys, values or recurrent state */
    const junco_passed_over *passed_over; /* the devices before it in the chain */
    size_t n_passed_over;
    const char *summary; /* all of that in one line */
    bool is_emulated;    /* the CPU plays this device */
    const char *note;    /* what had to be mended or worked round, or "" */
    /* Why it cannot be confirmed that the device, which was given the part, ran it; or NULL. */
    const char *unverified;
} junco_placement_row;

/* The row lives until it returns. */
typedef void (*junco_placement_fn)(void *user, const junco_placement_row *row);

/* Calls `on_row` for each row, from counters of what has really run. It does not wait for running
 * work. A device that fails hands over to the next, which reads the conversation again, so the
 * reply carries on and both have rows. */
JUNCO_API junco_status junco_engine_placement(junco_engine *engine, junco_placement_fn on_row,
                                              void *user, junco_error *error);

/* What one operation has taken on the CPU in one phase, over all layers. */
typedef struct junco_profile_row {
    const char *phase;     /* "prefill" or "decode" */
    const char *operation; /* such as "attention", or matrices of one input: "ffn_gate+ffn_up" */
    const char *types;     /* of those matrices, such as "Q4_K+Q6_K", or "" */
    uint64_t n_calls;
    double seconds;
    uint64_t weight_bytes; /* that all the calls have read */
    uint64_t macs;         /* their multiply-adds */
} junco_profile_row;

/* The row lives until it returns. */
typedef void (*junco_profile_fn)(void *user, const junco_profile_row *row);

/* Starts timing each operation afresh, or stops and keeps the rows. Safe from any thread. */
JUNCO_API junco_status junco_engine_set_profiling(junco_engine *engine, bool is_on,
                                                  junco_error *error);

/* Calls `on_row` for each row, by phase and then the longest first. The names of operations may
 * change between versions. Other devices have their time in junco_engine_placement(). */
JUNCO_API junco_status junco_engine_profile(junco_engine *engine, junco_profile_fn on_row,
                                            void *user, junco_error *error);

typedef struct junco_finding {
    const char *kind; /* "kernels", "chip", "device" or "library" */
    const char *name; /* such as "i8mm", "gpu" or "libandroid.so" */
    bool is_present;
    const char *detail; /* what it is, or why it is missing and what to do */
} junco_finding;

/* Looks at this machine as an engine with `options` would, and calls `on_finding` for each thing
 * that junco can use. It loads every device's driver. The finding lives until the call returns. */
JUNCO_API junco_status junco_survey(const junco_engine_options *options,
                                    void (*on_finding)(void *user, const junco_finding *finding),
                                    void *user, junco_error *error);

/* ---- NPUs ------------------------------------------------------------------------------------ */

/* Puts the next of the model's graphs in the cache, for the NPU that the engine's placement names,
 * so that no later start has to. Call it until `*progress` is 1: it is the share of them that are
 * there. Each call may take many seconds, and stopping early is harmless. It loads none, so the
 * budget need hold only one. Fails with JUNCO_ERR_PLACEMENT if there is no route to that NPU. */
JUNCO_API junco_status junco_engine_compile(junco_engine *engine, double *progress,
                                            junco_error *error);

/* The counts of graphs are since the engine was opened. */
typedef struct junco_npu_stats {
    size_t n_layers;     /* that an NPU has now */
    uint64_t held_bytes; /* what the budget charges for those */
    size_t n_compiled_graphs;
    size_t n_cached_graphs;  /* that were found whole in the cache */
    size_t n_damaged_graphs; /* that were found damaged there, and compiled again */
    bool is_preparing;       /* more layers are on their way, in the background */
} junco_npu_stats;

/* Fills the first `struct_size` bytes of `stats`. It waits for at most a chunk of running work. */
JUNCO_API junco_status junco_engine_npu(junco_engine *engine, junco_npu_stats *stats,
                                        size_t struct_size, junco_error *error);

typedef struct junco_export_options {
    size_t struct_size;
    const char *part; /* "mlp", or "attention" for the projections; required, as are the next two */
    const char *format; /* "onnx" or "tflite" */
    const char *folder; /* is made if need be, and files of the same names are replaced */
    size_t n_tokens;    /* that each graph takes; 0, the default, is 64 */
} junco_export_options;

JUNCO_API void junco_export_options_init(junco_export_options *options, size_t struct_size);

/* Writes that part of each layer as graphs for another runtime, and counts the files. */
JUNCO_API junco_status junco_engine_export(junco_engine *engine,
                                           const junco_export_options *options, size_t *n_files,
                                           junco_error *error);

/* ---- Shared buffers -------------------------------------------------------------------------- */

/* Makes zeroed memory that the caller, the CPU and the engine's device all see: an AHardwareBuffer
 * where the system has those. It is for the tokens, embeddings and logits of
 * junco_conversation_prefill(). No budget counts it, and it does not keep the engine alive. */
JUNCO_API junco_status junco_buffer_create(junco_buffer **out, junco_engine *engine,
                                           size_t size_bytes, junco_error *error);
JUNCO_API void junco_buffer_close(junco_buffer *buffer);

/* Both live until the close. The second is the AHardwareBuffer, a BLOB that junco keeps locked for
 * the CPU, or NULL if it is none. */
JUNCO_API void *junco_buffer_data(const junco_buffer *buffer);
JUNCO_API void *junco_buffer_hardware(const junco_buffer *buffer);

/* ---- Encoders -------------------------------------------------------------------------------- */

enum {
    JUNCO_ENCODER_VISION = 1,
    JUNCO_ENCODER_AUDIO = 2,
};

/* Gives the engine the image and audio encoders in the `mmproj` GGUF file that was published with
 * its model. Only the header is read now: each encoder loads when it is first needed. The file is
 * mapped, as the model is. Fails with JUNCO_ERR_IO, JUNCO_ERR_FORMAT, or JUNCO_ERR_UNSUPPORTED if
 * the model takes only text or the file is another model's; another file may then be tried. Once
 * one has been attached, a second is JUNCO_ERR_ARGUMENT. */
JUNCO_API junco_status junco_engine_attach_mmproj(junco_engine *engine, const char *path,
                                                  junco_error *error);

/* The same from the sources of junco_engine_open_fd() and junco_engine_open_memory(). */
JUNCO_API junco_status junco_engine_attach_mmproj_fd(junco_engine *engine, int fd, uint64_t offset,
                                                     uint64_t length, junco_error *error);
JUNCO_API junco_status junco_engine_attach_mmproj_memory(junco_engine *engine, const void *data,
                                                         size_t size, junco_error *error);

/* The JUNCO_ENCODER_* values, joined with `|`, that the engine has, and that are in memory now. */
JUNCO_API uint32_t junco_engine_encoders(junco_engine *engine);
JUNCO_API uint32_t junco_engine_loaded_encoders(junco_engine *engine);

/* Gives back the memory of the `encoders` named; one that is running goes when it has finished.
 * Conversations keep what was encoded, and the next image or clip loads its encoder again. */
JUNCO_API void junco_engine_release_encoders(junco_engine *engine, uint32_t encoders);

/* ---- Messages -------------------------------------------------------------------------------- */

typedef enum junco_role {
    JUNCO_ROLE_SYSTEM = 0,
    JUNCO_ROLE_USER = 1,
    JUNCO_ROLE_ASSISTANT = 2,
    /* A tool's result. Those that follow an assistant's message answer its calls, in their order.
     */
    JUNCO_ROLE_TOOL = 3,
} junco_role;

/* A message is a role and an ordered list of parts, at first empty. */
JUNCO_API junco_status junco_message_create(junco_message **out, junco_role role,
                                            junco_error *error);

/* Adds a text part; neighbouring ones join with nothing between them. Text is always plain: a
 * marker in it, such as <|im_end|>, never becomes a special token. Invalid UTF-8 is
 * JUNCO_ERR_ARGUMENT, and a message past JUNCO_MAX_MESSAGE_BYTES is JUNCO_ERR_LIMIT. */
JUNCO_API junco_status junco_message_add_text(junco_message *message, const char *text, size_t size,
                                              junco_error *error);

/* These two are for an assistant's message that is given back as history: what it thought first,
 * and a tool that it called after its text. `arguments` is a JSON object, with a NUL after it. */
JUNCO_API junco_status junco_message_add_thought(junco_message *message, const char *text,
                                                 size_t size, junco_error *error);
JUNCO_API junco_status junco_message_add_tool_call(junco_message *message, const char *name,
                                                   const char *arguments, junco_error *error);

typedef enum junco_pixel_format {
    JUNCO_PIXELS_RGB = 0,  /* a byte each */
    JUNCO_PIXELS_RGBA = 1, /* not premultiplied; what is transparent shows white */
} junco_pixel_format;

typedef struct junco_image {
    size_t struct_size;
    const uint8_t *pixels; /* the top row first */
    size_t width;
    size_t height;
    size_t stride_bytes; /* from one row to the next; 0, the default, if nothing lies between */
    /* The image is scaled, keeping its shape, to fill at most this many tokens: from
     * JUNCO_MIN_IMAGE_TOKENS to JUNCO_MAX_IMAGE_TOKENS. 0, the default, is the model's own: 280. */
    size_t max_tokens;
    junco_pixel_format format; /* JUNCO_PIXELS_RGB by default */
} junco_image;

JUNCO_API void junco_image_init(junco_image *image, size_t struct_size);

/* Adds an image part. Only a user's message takes media. An image with no pixels is
 * JUNCO_ERR_ARGUMENT, and one past JUNCO_MAX_IMAGE_PIXELS or JUNCO_MAX_IMAGE_SIDE is
 * JUNCO_ERR_LIMIT. After a failure the message is as it was. */
JUNCO_API junco_status junco_message_add_image(junco_message *message, const junco_image *image,
                                               junco_error *error);

typedef enum junco_sample_format {
    JUNCO_SAMPLES_F32 = 0, /* float, with full scale at 1 */
    JUNCO_SAMPLES_S16 = 1, /* int16_t */
} junco_sample_format;

typedef struct junco_audio {
    size_t struct_size;
    const void *samples;        /* [n_frames, n_channels] */
    size_t n_frames;            /* samples of each channel */
    size_t n_channels;          /* 1 by default; they are averaged */
    uint32_t sample_rate;       /* in Hz; 16000 by default, to which any other is converted */
    junco_sample_format format; /* JUNCO_SAMPLES_F32 by default */
} junco_audio;

JUNCO_API void junco_audio_init(junco_audio *audio, size_t struct_size);

/* Adds an audio part: one clip, which the model hears in pieces of up to 30 seconds. An empty clip
 * or a sample that is not finite is JUNCO_ERR_ARGUMENT, and a clip past JUNCO_MAX_AUDIO_SECONDS is
 * JUNCO_ERR_LIMIT. After a failure the message is as it was. */
JUNCO_API junco_status junco_message_add_audio(junco_message *message, const junco_audio *audio,
                                               junco_error *error);

/* The same, but if the message ends in a clip, this continues it, and must have its sample rate.
 * No samples do nothing. How a clip was cut into calls never changes the result. */
JUNCO_API junco_status junco_message_extend_audio(junco_message *message, const junco_audio *audio,
                                                  junco_error *error);

JUNCO_API void junco_message_close(junco_message *message);

/* ---- Conversations --------------------------------------------------------------------------- */

/* How attention keys and values are stored. */
typedef enum junco_kv_type {
    JUNCO_KV_F16 = 0,
    JUNCO_KV_F32 = 1,
    JUNCO_KV_Q8 = 2, /* 8 bits and a scale: little more than half of F16's memory */
} junco_kv_type;

typedef struct junco_conversation_options {
    size_t struct_size;
    /* The first message, which a reset keeps. NULL, the default, leaves it to the template. */
    const char *system_prompt;
    /* The most tokens that the conversation holds. Memory is taken only as they arrive. 0, the
     * default, is 8192, or the model's trained context if that is less, halved down to 512 until
     * the engine's budget can hold it. */
    size_t context_tokens;
    /* How many tokens of a prompt are read at a time; 0 lets junco choose. It changes speed,
     * memory and how soon a cancel is noticed, but never the result. */
    size_t chunk_tokens;
    junco_kv_type kv_type; /* JUNCO_KV_F16 by default */
    uint32_t flags;        /* JUNCO_CONVERSATION_* values joined with `|`; none by default */
} junco_conversation_options;

enum {
    /* A hint that no second message will come. A model with recurrent state or sliding caches then
     * keeps no copy of those, which saves 9 to 53 MB. A second message still gets the same reply,
     * but only after the whole history is read again. */
    JUNCO_CONVERSATION_SINGLE_TURN = 1,
    /* When a prompt or its reply would not fit the context, the model stops seeing the oldest
     * turns, though never the system prompt or the latest turn. They stay in the history. */
    JUNCO_CONVERSATION_DROP_OLDEST = 2,
    /* Replies decode one token in each pass over the weights. By default they also draft the tokens
     * that may follow and try them in the same pass, for as long as that is faster. No result
     * changes. A .litertlm model never drafts, nor does one with a part of decode on a GPU. */
    JUNCO_CONVERSATION_NO_SPECULATION = 4,
};

JUNCO_API void junco_conversation_options_init(junco_conversation_options *options,
                                               size_t struct_size);

/* Conversations of one engine may run on different threads; they take turns with its cores, and
 * share its budget. A context that the budget could not hold when full is JUNCO_ERR_MEMORY. */
JUNCO_API junco_status junco_conversation_create(junco_conversation **out, junco_engine *engine,
                                                 const junco_conversation_options *options,
                                                 junco_error *error);

/* A reply that is still open carries on. */
JUNCO_API void junco_conversation_close(junco_conversation *conversation);

/* Adds a message to the history, without running the model. Media for which the engine has no
 * encoder are JUNCO_ERR_UNSUPPORTED, and a clip of 10 ms or less is JUNCO_ERR_ARGUMENT. */
JUNCO_API junco_status junco_conversation_add(junco_conversation *conversation,
                                              const junco_message *message, junco_error *error);

/* Empties the cache, and the history apart from the options' system prompt. */
JUNCO_API junco_status junco_conversation_reset(junco_conversation *conversation,
                                                junco_error *error);

/* Stops the open reply, or the prefill that is running, within one token or chunk. With neither it
 * does nothing, then or later. Safe from any thread and from a signal handler. */
JUNCO_API void junco_conversation_cancel(junco_conversation *conversation);

/* ---- History --------------------------------------------------------------------------------- */

/* Changing the history leaves the cache alone. The next reply finds how much of its prompt the
 * cache holds, images and clips included, and resumes from the nearest checkpoint before that, with
 * the same bits as if it had read everything. */

/* The messages in the history, a system prompt included. */
JUNCO_API size_t junco_conversation_length(const junco_conversation *conversation);

typedef struct junco_tool_call {
    const char *name;
    const char *arguments; /* a JSON object */
} junco_tool_call;

/* Each text has a NUL after it. */
typedef struct junco_message_info {
    junco_role role;
    const char *text; /* all its text parts, joined */
    size_t text_size;
    const char *thought;
    size_t thought_size;
    const junco_tool_call *tool_calls;
    size_t n_tool_calls;
    size_t n_images;
    size_t n_clips;
} junco_message_info;

/* Fills the first `struct_size` bytes of `info`, which is good until the history changes. */
JUNCO_API junco_status junco_conversation_message(const junco_conversation *conversation,
                                                  size_t index, junco_message_info *info,
                                                  size_t struct_size, junco_error *error);

/* Keeps the first `n_messages`, and in any case the options' system prompt. To answer again, take
 * the last message back and send NULL; to edit one, go back to before it and send the new one. */
JUNCO_API junco_status junco_conversation_rewind(junco_conversation *conversation,
                                                 size_t n_messages, junco_error *error);

/* Replaces all that follows the options' system prompt, for a caller who keeps the history and
 * sends the whole of it each time. Media with the same content as before are not encoded again. It
 * fails as junco_conversation_add() does, and then the conversation is as it was. */
JUNCO_API junco_status junco_conversation_set_history(junco_conversation *conversation,
                                                      const junco_message *const *messages,
                                                      size_t n_messages, junco_error *error);

/* Makes another conversation with the same options, history and cache. */
JUNCO_API junco_status junco_conversation_fork(junco_conversation **out,
                                               junco_conversation *conversation,
                                               junco_error *error);

/* Writes the history, with its media, and the cache. Whenever the process dies, `path` is the old
 * file or the new one, whole. It never replaces a file that is not a saved conversation. */
JUNCO_API junco_status junco_conversation_save(junco_conversation *conversation, const char *path,
                                               junco_error *error);

typedef struct junco_restored {
    size_t n_messages;
    size_t n_cached_tokens;
    /* Why the file's cache was left out, so that the next reply reads the messages again, or "". It
     * may be another model's, of another type, or too large for the context or the budget. */
    char reason[256];
} junco_restored;

/* Replaces the whole history, system prompt included, and the cache, with those that any version of
 * junco up to this one saved. Fills the first `struct_size` bytes of `restored`, which may be NULL.
 * A damaged file is JUNCO_ERR_FORMAT. The file is never changed, and after a failure the history is
 * as it was. */
JUNCO_API junco_status junco_conversation_restore(junco_conversation *conversation,
                                                  const char *path, junco_restored *restored,
                                                  size_t struct_size, junco_error *error);

/* ---- Plans ----------------------------------------------------------------------------------- */

typedef struct junco_plan_options {
    size_t struct_size;
    uint64_t memory_bytes; /* a budget to plan for; 0, the default, is the engine's own */
    /* Optional. The plan is for one such conversation with a full context. */
    const junco_conversation_options *conversation;
    /* The JUNCO_ENCODER_* values that it will use; none by default. They need an attached mmproj.
     */
    uint32_t encoders;
    size_t image_tokens; /* as max_tokens in junco_image */
    /* Optional, for the estimates: from junco_engine_measure(), or another device's figures. */
    const junco_machine_limits *limits;
    size_t prompt_tokens; /* for first_token_seconds; 512 by default */
} junco_plan_options;

JUNCO_API void junco_plan_options_init(junco_plan_options *options, size_t struct_size);

typedef struct junco_plan {
    uint64_t budget_bytes;
    uint64_t smallest_budget_bytes; /* with which all of this would run */
    /* The sum of the next five, or the budget if that is less or weights are streamed: they fill it
     * to within one matrix, and make way for an encoder while it runs. */
    uint64_t peak_rss_bytes;
    uint64_t resident_weight_bytes;
    uint64_t cache_bytes;   /* keys, values, recurrent state and their copies */
    uint64_t scratch_bytes; /* activations, the buffers for streaming, and what drafts take */
    uint64_t encoder_bytes; /* their weights and scratch */
    uint64_t other_bytes;   /* the program, the tokenizer, the file's header and open drivers */
    uint64_t streamed_weight_bytes;
    /* Estimates, for a short context and with no media; 0 without `limits`. */
    double prefill_tokens_per_s;
    double decode_tokens_per_s;
    double first_token_seconds; /* once the resident weights have been read */
    /* All 0 unless a part has a route to an NPU. The peak counts the third and the fourth too. */
    size_t npu_layers; /* the first so many */
    size_t npu_wanted_layers;
    uint64_t npu_bytes;           /* its copies of their weights */
    uint64_t npu_compiling_bytes; /* the most that one graph takes, for a while */
    /* With a smaller budget than this, only graphs that are in the cache can be loaded. */
    uint64_t npu_compiling_budget_bytes;
    uint64_t npu_whole_budget_bytes; /* with which it would have all the layers that it wants */
} junco_plan;

/* Says what running the model would take, without reading any weight. Fills the first `struct_size`
 * bytes of `plan`. A budget that is too small is JUNCO_ERR_MEMORY, and then only the first two
 * fields are set. If the placement has an NPU, the devices are opened and tried first. */
JUNCO_API junco_status junco_engine_plan(junco_engine *engine, const junco_plan_options *options,
                                         junco_plan *plan, size_t struct_size, junco_error *error);

/* ---- Replies --------------------------------------------------------------------------------- */

typedef enum junco_thinking {
    JUNCO_THINKING_DEFAULT = 0, /* as the file's chat template has it */
    JUNCO_THINKING_OFF = 1,
    JUNCO_THINKING_ON = 2, /* JUNCO_ERR_UNSUPPORTED unless the model can think */
} junco_thinking;

typedef enum junco_tool_choice {
    JUNCO_TOOLS_AUTO = 0,     /* the model answers or calls, as it sees fit */
    JUNCO_TOOLS_NONE = 1,     /* it is told of the tools, but cannot call any */
    JUNCO_TOOLS_REQUIRED = 2, /* it must call one */
} junco_tool_choice;

#define JUNCO_SEED_RANDOM UINT64_MAX

/* The sampling fields apply in this order: penalties, temperature, top_k, top_p, min_p. Each
 * starts as NaN (top_k as -1), which stands for the value recommended for the model. Temperature 0
 * takes the largest logit, and only penalties that the caller set apply then. Penalties count the
 * tokens of this reply. */
typedef struct junco_reply_options {
    size_t struct_size;
    size_t max_tokens; /* thoughts included; SIZE_MAX by default. 0 only reads the prompt */
    /* The answer ends just before the first of these to appear in it. Thoughts are not searched. */
    const char *const *stop_strings;
    size_t n_stop_strings;
    uint64_t seed;            /* JUNCO_SEED_RANDOM by default */
    float temperature;        /* 0 to 100 */
    int32_t top_k;            /* 0 is off */
    float top_p;              /* 0 to 1; 1 is off */
    float min_p;              /* 0 to 1; 0 is off */
    float presence_penalty;   /* -100 to 100, taken from the logit of a token already seen */
    float frequency_penalty;  /* -100 to 100, taken once for each time it was seen */
    float repetition_penalty; /* 0.01 to 100: divides such a logit, or multiplies a negative one */
    junco_thinking thinking;
    uint64_t flags; /* JUNCO_REPLY_* values joined with `|`; none by default */
    /* Optional: a JSON Schema. After any thought, only tokens that keep the answer on its way to
     * such a value can be chosen. A keyword that junco cannot enforce is JUNCO_ERR_UNSUPPORTED. */
    const char *schema;
    /* Optional: a JSON array of objects that each have a "name", and may have a "description" and a
     * schema of "parameters". Each may also be the "function" of an outer object, as OpenAI has it.
     * Calls are held to those names and schemas in the same way. */
    const char *tools;
    const char *required_tool; /* optional: the name of the one that it must call */
    junco_tool_choice tool_choice;
} junco_reply_options;

enum {
    JUNCO_REPLY_IGNORE_EOS = 1,    /* carries on past tokens that end a turn */
    JUNCO_REPLY_ONE_TOOL_CALL = 2, /* ends after the first */
};

JUNCO_API void junco_reply_options_init(junco_reply_options *options, size_t struct_size);

/* Starts the model's reply to the history followed by `message`, or to the history alone if that
 * is NULL. It builds the prompt and returns: the model runs in junco_reply_next(), and reads only
 * what the cache lacks. Fails with JUNCO_ERR_TEMPLATE, JUNCO_ERR_UNSUPPORTED (no template),
 * JUNCO_ERR_LIMIT, JUNCO_ERR_CONTEXT_FULL or as junco_conversation_add() does, and then the
 * conversation is as it was.
 *
 * The message and the answer join the history when the reply ends, even cut short by a cancel or a
 * close. If no token was generated, or junco_reply_next() failed, neither does.
 *
 * Until the reply is closed, every function that would change the conversation is refused. */
JUNCO_API junco_status junco_conversation_send(junco_reply **out, junco_conversation *conversation,
                                               const junco_message *message,
                                               const junco_reply_options *options,
                                               junco_error *error);

/* The same for a user's message that is one NUL-terminated text. */
JUNCO_API junco_status junco_conversation_send_text(junco_reply **out,
                                                    junco_conversation *conversation,
                                                    const char *text,
                                                    const junco_reply_options *options,
                                                    junco_error *error);

/* Encodes and reads the media that `message` has so far, and all that comes before them, so that
 * sending it later has little left to do. Call it while the user is still speaking, after each half
 * second or so of junco_message_extend_audio(), or while they type a question about a picture. The
 * reply has the same bits with or without it, and the history does not change. Pass the `options`
 * that the reply will have. Fails as junco_conversation_send() does, or with JUNCO_ERR_CANCELLED.
 */
JUNCO_API junco_status junco_conversation_read_ahead(junco_conversation *conversation,
                                                     const junco_message *message,
                                                     const junco_reply_options *options,
                                                     junco_error *error);

/* Starts a reply that continues `tokens`, the whole prompt, of which it too reads only what the
 * cache lacks. It uses no template, leaves the history alone, and gives thoughts as plain text. */
JUNCO_API junco_status junco_conversation_complete(junco_reply **out,
                                                   junco_conversation *conversation,
                                                   const junco_token *tokens, size_t n_tokens,
                                                   const junco_reply_options *options,
                                                   junco_error *error);

typedef enum junco_finish {
    JUNCO_FINISH_NONE = 0,         /* the reply has not ended */
    JUNCO_FINISH_END_OF_TURN = 1,  /* the model chose a token that ends its turn */
    JUNCO_FINISH_STOP_STRING = 2,  /* one of stop_strings appeared */
    JUNCO_FINISH_MAX_TOKENS = 3,   /* max_tokens were generated */
    JUNCO_FINISH_CONTEXT_FULL = 4, /* the context has no room for another token */
    JUNCO_FINISH_CANCELLED = 5,
    JUNCO_FINISH_TOOL_CALLS = 6, /* add a JUNCO_ROLE_TOOL message for each call, and send NULL */
} junco_finish;

/* A reply so far. Times leave out whatever the caller does between events. */
typedef struct junco_reply_stats {
    junco_finish finish;
    uint64_t seed;              /* the one in use: pass it again to get the same reply */
    size_t n_prompt_tokens;     /* the whole prompt, history included */
    size_t n_cached_tokens;     /* those of them that were in the cache already */
    size_t n_prefilled_tokens;  /* those of them that this reply has read */
    size_t n_generated_tokens;  /* a token that ends the turn included */
    double prefill_seconds;     /* to read n_prefilled_tokens */
    double first_token_seconds; /* to build the prompt, read it and choose the first token */
    double decode_seconds;      /* for all the tokens after the first */
    /* The tokens that this reply's encoders have made, and the time that took.
     * It counts towards first_token_seconds, but not prefill_seconds. */
    size_t n_image_tokens;
    size_t n_audio_tokens;
    double image_seconds;
    double audio_seconds;
    size_t n_dropped_messages; /* of the history, that the prompt leaves out for lack of room */
    size_t n_drafted_tokens;   /* that were tried beside a chosen one */
    size_t n_accepted_tokens;  /* those of them that were then chosen, and so saved a pass */
} junco_reply_stats;

typedef enum junco_event_kind {
    JUNCO_EVENT_END = 0,       /* the reply is over, and stats->finish says why */
    JUNCO_EVENT_PREFILL = 1,   /* another chunk of the prompt was read */
    JUNCO_EVENT_TOKEN = 2,     /* a token was chosen; any text that it completes comes next */
    JUNCO_EVENT_THOUGHT = 3,   /* a piece of the reasoning that comes before the answer */
    JUNCO_EVENT_TEXT = 4,      /* a piece of the answer */
    JUNCO_EVENT_ENCODE = 5,    /* an image, or a piece of a clip, was encoded */
    JUNCO_EVENT_TOOL_CALL = 6, /* a whole call of a declared tool; `text` has its arguments */
} junco_event_kind;

typedef struct junco_event {
    junco_event_kind kind;
    junco_token token;   /* JUNCO_EVENT_TOKEN; otherwise -1 */
    const float *logits; /* JUNCO_EVENT_TOKEN: [n_vocab], before penalties; otherwise NULL */
    /* JUNCO_EVENT_THOUGHT and JUNCO_EVENT_TEXT: whole characters of valid UTF-8, with a NUL after
     * them. Bytes that make no character become U+FFFD. Otherwise "". */
    const char *text;
    size_t text_size;
    const junco_reply_stats *stats; /* always */
    const char *tool_name;          /* JUNCO_EVENT_TOOL_CALL; otherwise NULL */
} junco_event;

/* Runs the model on the calling thread and the engine's, for at most one token with its drafts,
 * one image or one chunk (while weights are streamed, a span of chunks) between events. `*event`
 * and all that it points to live until the next call or the close. After the end every call gives
 * JUNCO_EVENT_END again, and after a failure the same failure.
 *
 * A cancel and a full context are not failures: they end the reply with their own junco_finish. */
JUNCO_API junco_status junco_reply_next(junco_reply *reply, const junco_event **event,
                                        junco_error *error);

/* Stops this reply within one token or chunk, even if it has not begun to run. It is never lost,
 * and never reaches a later reply. Safe from any thread and from a signal handler. */
JUNCO_API void junco_reply_cancel(junco_reply *reply);

/* Cancels the reply unless it has ended, and frees its conversation for the next one. */
JUNCO_API void junco_reply_close(junco_reply *reply);

/* ---- Tokens and logits ----------------------------------------------------------------------- */

enum {
    JUNCO_TOKENIZE_SPECIAL = 1, /* spellings of special tokens become those tokens */
    JUNCO_TOKENIZE_BOS = 2,     /* the result starts with one bos_token, if the model has one */
};

/* `flags` are JUNCO_TOKENIZE_* values joined with `|`. The text need not be valid UTF-8. The
 * caller releases `*tokens` with junco_free(). */
JUNCO_API junco_status junco_engine_tokenize(const junco_engine *engine, const char *text,
                                             size_t size, uint32_t flags, junco_token **tokens,
                                             size_t *n_tokens, junco_error *error);

/* Joins the bytes that the tokens stand for, special ones spelt out, and puts a NUL after them.
 * They may start or end inside a character, and keep the space that a SentencePiece tokenizer puts
 * before a text. The caller releases `*text` with junco_free(). */
JUNCO_API junco_status junco_engine_detokenize(const junco_engine *engine,
                                               const junco_token *tokens, size_t n_tokens,
                                               char **text, size_t *size, junco_error *error);

typedef struct junco_prefill_options {
    size_t struct_size;
    size_t n_logits; /* how many of the last tokens get logits; 1 by default */
    /* Optional. Called on the caller's thread for each of those tokens in order, with its index in
     * `tokens` and [n_vocab] logits that live until it returns. It may cancel the conversation,
     * but not otherwise use it. */
    void (*on_logits)(void *user, size_t index, const float *logits);
    void *user;
    /* Optional: [n_tokens, embedding_length]. A token that is JUNCO_TOKEN_EMBEDDING takes its row
     * from here, as the first layer is to see it. */
    const float *embeddings;
    /* Optional: a buffer of this engine, into which the device itself writes the [n_logits,
     * n_vocab] logits. junco_conversation_logits() then has none. */
    junco_buffer *logits;
} junco_prefill_options;

#define JUNCO_TOKEN_EMBEDDING INT32_MIN

JUNCO_API void junco_prefill_options_init(junco_prefill_options *options, size_t struct_size);

/* Runs the model over `tokens` and appends them to the cache; the history is left alone. After
 * JUNCO_ERR_CONTEXT_FULL or an id outside the vocabulary nothing has changed. After
 * JUNCO_ERR_CANCELLED or another failure the cache holds the chunks that were finished, or while
 * weights are streamed, the spans of up to 2048 tokens. If a device fails while the cache holds
 * media or earlier embeddings, which this call cannot read again, the cache is emptied and the
 * result is JUNCO_ERR_PLACEMENT. One token alone counts as decode. */
JUNCO_API junco_status junco_conversation_prefill(junco_conversation *conversation,
                                                  const junco_token *tokens, size_t n_tokens,
                                                  const junco_prefill_options *options,
                                                  junco_error *error);

/* The same for one token, with its logits. */
JUNCO_API junco_status junco_conversation_decode(junco_conversation *conversation,
                                                 junco_token token, junco_error *error);

/* The same, with the same result, but the pass also tries `drafts`: up to JUNCO_MAX_DRAFT_TOKENS
 * guesses at the tokens that follow. Decoding those next, in order, then runs nothing and ignores
 * further drafts; any other use of the cache takes back the rest. `*n_tried`, which may be NULL, is
 * how many were tried: fewer where the context, the chunk or the budget has no room, and none with
 * a part of decode on a GPU. */
JUNCO_API junco_status junco_conversation_decode_ahead(junco_conversation *conversation,
                                                       junco_token token, const junco_token *drafts,
                                                       size_t n_drafts, size_t *n_tried,
                                                       junco_error *error);

/* The [n_vocab] logits that follow the cache's last token, or NULL if they were not computed. They
 * live until the cache changes. */
JUNCO_API const float *junco_conversation_logits(const junco_conversation *conversation);

/* The tokens in the cache, which live until it changes. A reply's last token is not among them:
 * it is read with the next prompt. The tokens of an image or a clip share one negative number. */
JUNCO_API const junco_token *junco_conversation_tokens(const junco_conversation *conversation,
                                                       size_t *n_tokens);

/* ---- Looking into a file --------------------------------------------------------------------- */

typedef enum junco_value_kind {
    JUNCO_VALUE_INTEGER = 0,
    JUNCO_VALUE_FLOAT = 1, /* and an integer above INT64_MAX */
    JUNCO_VALUE_BOOL = 2,
    JUNCO_VALUE_STRING = 3,
} junco_value_kind;

/* In these four structs, a NUL or bytes that make no character become U+FFFD. */
typedef struct junco_value {
    int64_t integer; /* JUNCO_VALUE_INTEGER, and JUNCO_VALUE_BOOL as 0 or 1 */
    double real;     /* JUNCO_VALUE_FLOAT */
    const char *string;
} junco_value;

typedef struct junco_metadata {
    const char *key;
    junco_value_kind kind;
    bool is_array;
    size_t count;              /* 1 unless it is an array */
    const junco_value *values; /* [count], or NULL for an array of more than 64 */
} junco_metadata;

typedef struct junco_tensor_info {
    const char *name;
    const char *type; /* such as "Q4_K" */
    size_t n_dims;
    size_t dims[4]; /* the contiguous one first; 1 past n_dims */
    uint64_t size_bytes;
} junco_tensor_info;

/* A section of a .litertlm file. A string that the file does not give is "". */
typedef struct junco_section_info {
    const char *type;     /* such as "tflite", "sentencepiece" or "llm_metadata" */
    const char *role;     /* of a graph, such as "tf_lite_vision_encoder" */
    const char *backends; /* those to which it is confined, such as "cpu,gpu" */
    const char *npu_maker;
    const char *npu_soc;
    uint64_t offset_bytes;
    uint64_t size_bytes;
} junco_section_info;

/* The size that the model at `path` has when it is whole. A smaller file is still being copied,
 * or was cut off; if it ends inside its header, `*size_bytes` is only the least that it can be. Of
 * a split model it reads that part alone. A file that no more bytes would mend fails as below. */
JUNCO_API junco_status junco_file_whole_size(const char *path, uint64_t *size_bytes,
                                             junco_error *error);

/* Reads the header of any well-formed GGUF or .litertlm file, whether or not junco can run it.
 * Fails with JUNCO_ERR_IO, JUNCO_ERR_FORMAT or JUNCO_ERR_UNSUPPORTED. An inspection belongs to one
 * thread at a time. */
JUNCO_API junco_status junco_inspection_open(junco_inspection **out, const char *path,
                                             junco_error *error);
JUNCO_API void junco_inspection_close(junco_inspection *inspection);

/* Both results live until the close. The second is why an engine would refuse the file, or NULL
 * if it would not. */
JUNCO_API const junco_model_info *junco_inspection_model(const junco_inspection *inspection);
JUNCO_API const junco_error *junco_inspection_problem(const junco_inspection *inspection);

/* Each gives the item at `index` in the file's order, or NULL past the last one. It lives until
 * the next call of any of them. A GGUF file has tensors, and a .litertlm file has sections. */
JUNCO_API junco_status junco_inspection_metadata(junco_inspection *inspection, size_t index,
                                                 const junco_metadata **metadata,
                                                 junco_error *error);
JUNCO_API junco_status junco_inspection_tensor(junco_inspection *inspection, size_t index,
                                               const junco_tensor_info **tensor,
                                               junco_error *error);
JUNCO_API junco_status junco_inspection_section(junco_inspection *inspection, size_t index,
                                                const junco_section_info **section,
                                                junco_error *error);

#ifdef __cplusplus
}
#endif

#endif
