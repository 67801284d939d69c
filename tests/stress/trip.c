#include "stress/trip.h"

#include "base/error.h"
#include "base/hash.h"
#include "support/folder.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT_TOKENS = 600 };

static void note(trip *t, const void *bytes, size_t size)
{
    t->digest = jn_hash(t->digest, bytes, size);
}

static void note_text(trip *t, const char *text)
{
    note(t, text, strlen(text));
}

static void note_logits(void *user, size_t index, const float *logits)
{
    trip *t = user;
    (void)index;
    note(t, logits, junco_engine_model(t->engine)->n_vocab * sizeof *logits);
}

/* ---- Engines ---- */

static junco_engine_options engine_options(const trip *t, size_t n_threads)
{
    junco_engine_options options;
    junco_engine_options_init(&options, sizeof options);
    options.n_threads = n_threads;
    options.cache_folder = t->at->cache;
    options.memory_bytes = JUNCO_MEMORY_UNLIMITED;
    return options;
}

static junco_status open_path(trip *t)
{
    const junco_engine_options options = engine_options(t, 1);
    return junco_engine_open(&t->engine, t->at->model, &options, &t->error);
}

static junco_status open_with_defaults(trip *t)
{
    return junco_engine_open(&t->engine, t->at->model, NULL, &t->error);
}

static junco_status open_smallest(trip *t)
{
    junco_engine_options options = engine_options(t, 2);
    options.memory_bytes = t->at->smallest_budget_bytes;
    return junco_engine_open_fd(&t->engine, fileno(t->at->model_file), 0, 0, &options, &t->error);
}

static junco_status attach(trip *t)
{
    return junco_engine_attach_mmproj(t->engine, t->at->mmproj, &t->error);
}

static junco_status release_encoders(trip *t)
{
    junco_engine_release_encoders(t->engine, JUNCO_ENCODER_VISION | JUNCO_ENCODER_AUDIO);
    return JUNCO_OK;
}

static junco_status preload(trip *t)
{
    for (double progress = 0; progress < 1;) {
        JN_TRY(junco_engine_preload(t->engine, &progress, &t->error));
    }
    return JUNCO_OK;
}

static junco_status lift_budget(trip *t)
{
    return junco_engine_set_memory(t->engine, JUNCO_MEMORY_UNLIMITED, &t->error);
}

static junco_status lower_budget(trip *t)
{
    return junco_engine_set_memory(t->engine, t->at->smallest_budget_bytes, &t->error);
}

static junco_status require_streaming(trip *t)
{
    junco_weight_stats stats;
    JN_TRY(junco_engine_weights(t->engine, &stats, sizeof stats, &t->error));
    return stats.read_bytes > 0 ? JUNCO_OK
                                : jn_fail(&t->error, JUNCO_ERR_ARGUMENT, "nothing was streamed");
}

static junco_status tokenize(trip *t)
{
    static const char words[] = "abab cafe\xCC\x81 <|im_end|> 12";
    junco_token *tokens = NULL;
    size_t n_tokens = 0;
    char *text = NULL;
    size_t size = 0;
    JN_TRY(junco_engine_tokenize(t->engine, words, strlen(words), JUNCO_TOKENIZE_SPECIAL, &tokens,
                                 &n_tokens, &t->error));
    const junco_status status =
        junco_engine_detokenize(t->engine, tokens, n_tokens, &text, &size, &t->error);
    note(t, tokens, n_tokens * sizeof *tokens);
    note(t, text, size);
    junco_free(tokens);
    junco_free(text);
    return status;
}

static void note_row(void *user, const junco_placement_row *row)
{
    note_text(user, row->device);
}

static junco_status report(trip *t)
{
    junco_plan plan;
    junco_memory_usage usage;
    junco_heat heat;
    JN_TRY(junco_engine_plan(t->engine, NULL, &plan, sizeof plan, &t->error));
    JN_TRY(junco_engine_memory(t->engine, &usage, sizeof usage, &t->error));
    JN_TRY(junco_engine_heat(t->engine, &heat, sizeof heat, &t->error));
    note(t, &plan.cache_bytes, sizeof plan.cache_bytes);
    note(t, &(bool){usage.rss_bytes > 0 && usage.anon_bytes > 0}, sizeof(bool));
    return junco_engine_placement(t->engine, note_row, t, &t->error);
}

static junco_status export_graphs(trip *t)
{
    junco_export_options options;
    junco_export_options_init(&options, sizeof options);
    options.part = "mlp";
    options.folder = t->at->folder;
    size_t n_files = 0;
    for (size_t i = 0; i < 2; i++) {
        options.format = i ? "tflite" : "onnx";
        JN_TRY(junco_engine_export(t->engine, &options, &n_files, &t->error));
        note(t, &n_files, sizeof n_files);
    }
    return JUNCO_OK;
}

static junco_status read_header(trip *t, junco_inspection *inspection)
{
    const junco_metadata *item = NULL;
    const junco_tensor_info *tensor = NULL;
    for (size_t i = 0; i == 0 || item; i++) {
        JN_TRY(junco_inspection_metadata(inspection, i, &item, &t->error));
        note_text(t, item ? item->key : "");
    }
    JN_TRY(junco_inspection_tensor(inspection, 0, &tensor, &t->error));
    note_text(t, tensor->name);
    note(t, &(bool){junco_inspection_problem(inspection) != NULL}, sizeof(bool));
    note(t, &junco_inspection_model(inspection)->can_think, sizeof(bool));
    return JUNCO_OK;
}

static junco_status inspect(trip *t)
{
    uint64_t size = 0;
    junco_inspection *inspection = NULL;
    JN_TRY(junco_file_whole_size(t->at->model, &size, &t->error));
    note(t, &size, sizeof size);
    JN_TRY(junco_inspection_open(&inspection, t->at->model, &t->error));
    const junco_status status = read_header(t, inspection);
    junco_inspection_close(inspection);
    return status;
}

/* ---- Conversations ---- */

static junco_conversation_options settings(void)
{
    junco_conversation_options options;
    junco_conversation_options_init(&options, sizeof options);
    options.system_prompt = "Be brief.";
    options.context_tokens = CONTEXT_TOKENS;
    options.chunk_tokens = 64;
    return options;
}

static junco_status create(trip *t)
{
    const junco_conversation_options options = settings();
    return junco_conversation_create(&t->conversation, t->engine, &options, &t->error);
}

static junco_status reset(trip *t)
{
    return junco_conversation_reset(t->conversation, &t->error);
}

static junco_status carry_on_in_fork(trip *t)
{
    junco_conversation *fork = NULL;
    JN_TRY(junco_conversation_fork(&fork, t->conversation, &t->error));
    junco_conversation_close(t->conversation);
    t->conversation = fork;
    return JUNCO_OK;
}

static junco_status save(trip *t)
{
    return junco_conversation_save(t->conversation, t->at->saved, &t->error);
}

static junco_status restore(trip *t)
{
    return junco_conversation_restore(t->conversation, t->at->saved, NULL, 0, &t->error);
}

static junco_status set_history(trip *t)
{
    const junco_message *const messages[] = {t->message};
    return junco_conversation_set_history(t->conversation, messages, 1, &t->error);
}

static junco_status add(trip *t)
{
    return junco_conversation_add(t->conversation, t->message, &t->error);
}

static junco_status prefill_to_buffer(trip *t)
{
    const junco_token tokens[] = {1, 2, 3};
    junco_prefill_options options;
    junco_prefill_options_init(&options, sizeof options);
    JN_TRY(reset(t));
    JN_TRY(junco_buffer_create(&options.logits, t->engine, 4096, &t->error));
    const junco_status status =
        junco_conversation_prefill(t->conversation, tokens, 3, &options, &t->error);
    note_logits(t, 0, junco_buffer_data(options.logits));
    junco_buffer_close(options.logits);
    JN_TRY(status);
    JN_TRY(junco_conversation_decode(t->conversation, 4, &t->error));
    note_logits(t, 0, junco_conversation_logits(t->conversation));
    return JUNCO_OK;
}

/* ---- Messages ---- */

static junco_status begin_message(trip *t, junco_role role)
{
    junco_message_close(t->message);
    return junco_message_create(&t->message, role, &t->error);
}

/* It is longer than a segment of the cache. */
static junco_status write_long_message(trip *t)
{
    JN_TRY(begin_message(t, JUNCO_ROLE_USER));
    for (size_t i = 0; i < 26; i++) {
        JN_TRY(junco_message_add_text(t->message, "0123456789", 10, &t->error));
    }
    return JUNCO_OK;
}

static junco_status write_call(trip *t)
{
    JN_TRY(begin_message(t, JUNCO_ROLE_ASSISTANT));
    JN_TRY(junco_message_add_thought(t->message, "Hm.", 3, &t->error));
    return junco_message_add_tool_call(t->message, "look", "{\"up\": [1]}", &t->error);
}

static junco_status write_result(trip *t)
{
    JN_TRY(begin_message(t, JUNCO_ROLE_TOOL));
    return junco_message_add_text(t->message, "Rain.", 5, &t->error);
}

static junco_status write_question(trip *t)
{
    JN_TRY(begin_message(t, JUNCO_ROLE_USER));
    return junco_message_add_text(t->message, "What?", 5, &t->error);
}

static junco_status add_picture(trip *t)
{
    static const uint8_t pixels[] = {9, 200, 40, 250, 3, 77, 5, 128};
    const junco_image image = {sizeof image, pixels, 2, 1, 0, 70, JUNCO_PIXELS_RGBA};
    return junco_message_add_image(t->message, &image, &t->error);
}

static junco_status add_sound(trip *t)
{
    static const float samples[1000] = {0.5F, -0.5F, [900] = 0.25F};
    const junco_audio audio = {sizeof audio, samples, 1000, 1, 8000, JUNCO_SAMPLES_F32};
    return junco_message_extend_audio(t->message, &audio, &t->error);
}

/* ---- Replies ---- */

static junco_reply_options reply_options(void)
{
    static const char *const stops[] = {"\n\nUser:"};
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.max_tokens = 3;
    options.seed = 1;
    options.thinking = JUNCO_THINKING_OFF;
    options.stop_strings = stops;
    options.n_stop_strings = 1;
    return options;
}

static junco_status read_events(trip *t, junco_reply *reply, junco_finish *finish)
{
    for (const junco_event *event = NULL; !event || event->kind != JUNCO_EVENT_END;) {
        JN_TRY(junco_reply_next(reply, &event, &t->error));
        note(t, event->text, event->text_size);
        *finish = event->stats->finish;
        if (event->logits) {
            note_logits(t, 0, event->logits);
        }
    }
    return JUNCO_OK;
}

/* `wanted` keeps a route from passing by what it is meant to reach; JUNCO_FINISH_NONE takes any. */
static junco_status converse(trip *t, const junco_message *message,
                             const junco_reply_options *options, junco_finish wanted)
{
    junco_reply *reply = NULL;
    junco_finish finish = JUNCO_FINISH_NONE;
    JN_TRY(junco_conversation_send(&reply, t->conversation, message, options, &t->error));
    const junco_status status = read_events(t, reply, &finish);
    junco_reply_close(reply);
    return status != JUNCO_OK || !wanted || finish == wanted
               ? status
               : jn_fail(&t->error, JUNCO_ERR_ARGUMENT, "the reply ended with %d, not %d",
                         (int)finish, (int)wanted);
}

static junco_status ask(trip *t)
{
    const junco_reply_options options = reply_options();
    return converse(t, t->message, &options, JUNCO_FINISH_NONE);
}

static junco_status answer_history(trip *t)
{
    junco_reply_options options = reply_options();
    options.thinking = JUNCO_THINKING_ON;
    options.presence_penalty = 1;
    options.top_k = 0;
    return converse(t, NULL, &options, JUNCO_FINISH_NONE);
}

static junco_status read_ahead(trip *t)
{
    const junco_reply_options options = reply_options();
    return junco_conversation_read_ahead(t->conversation, t->message, &options, &t->error);
}

static junco_status ask_for_json(trip *t)
{
    junco_reply_options options = reply_options();
    options.max_tokens = 200;
    options.schema =
        "{\"$defs\": {\"n\": {\"type\": \"integer\", \"minimum\": 3, \"maximum\": 40}},"
        " \"type\": \"object\", \"required\": [\"a\", \"b\"], \"properties\": {"
        "\"a\": {\"oneOf\": [{\"$ref\": \"#/$defs/n\"}, {\"enum\": [\"x\", null]}]},"
        "\"b\": {\"type\": \"string\", \"pattern\": \"^[a-c]{2}(x|y)$\"}}}";
    return converse(t, t->message, &options, JUNCO_FINISH_END_OF_TURN);
}

static junco_status ask_for_call(trip *t)
{
    junco_reply_options options = reply_options();
    options.max_tokens = 200;
    options.flags = JUNCO_REPLY_ONE_TOOL_CALL;
    options.tools = "[{\"name\": \"look\", \"parameters\": {\"required\": [\"at\"],"
                    " \"properties\": {\"at\": {\"enum\": [\"sky\", 7]}}}}]";
    return converse(t, t->message, &options, JUNCO_FINISH_TOOL_CALLS);
}

/* ---- Routes ---- */

/* clang-format off */
const route CHAT = {"chat", {.architecture = "qwen35", .is_small = true, .head_size = 8}, {
    STEP(open_path), STEP(tokenize), STEP(create), STEP(write_long_message), STEP(ask),
    STEP(write_question), STEP(carry_on_in_fork), STEP(ask), STEP(save), STEP(reset), STEP(restore),
    STEP(ask), STEP(set_history), STEP(answer_history)}};

const route TOOLS = {"tools", {.architecture = "qwen35", .is_small = true, .has_tools = true}, {
    STEP(open_path), STEP(create), STEP(write_question), STEP(ask_for_json), STEP(reset),
    STEP(ask_for_call), STEP(write_result), STEP(add), STEP(write_call), STEP(add),
    STEP(write_result), STEP(carry_on_in_fork), STEP(save), STEP(restore), STEP(ask)}};

const route MEDIA = {"media", {.architecture = "gemma4", .is_small = true, .head_size = 8}, {
    STEP(open_path), STEP(attach), STEP(create), STEP(write_question), STEP(add_picture),
    STEP(add_sound), STEP(read_ahead), STEP(release_encoders), STEP(add_sound), STEP(ask),
    STEP(save), STEP(reset), STEP(restore), STEP(carry_on_in_fork), STEP(set_history),
    STEP(answer_history)}};

const route STREAMED = {"streamed", {.architecture = "gemma4", .head_size = 32}, {
    STEP(open_smallest), STEP(create), STEP(preload), STEP(prefill_to_buffer), STEP(lift_budget),
    STEP(prefill_to_buffer), STEP(lower_budget), STEP(prefill_to_buffer), STEP(require_streaming)}};

const route INSPECTION = {"inspection", {.architecture = "llama", .is_small = true}, {
    STEP(inspect), STEP(open_with_defaults), STEP(create), STEP(prefill_to_buffer), STEP(report),
    STEP(export_graphs)}};
/* clang-format on */

junco_status trip_follow(trip *t, const trip_step *first)
{
    for (const trip_step *s = first; s->name; s++) {
        JN_TRY(s->take(t));
    }
    return JUNCO_OK;
}

void trip_close(trip *t)
{
    junco_engine_close(t->engine);
    junco_message_close(t->message);
    junco_conversation_close(t->conversation);
    t->engine = NULL;
    t->message = NULL;
    t->conversation = NULL;
}

static void write_model(const char *path, tiny_options options)
{
    gguf_writer writer = {0};
    tiny_model_write(&writer, options);
    gguf_writer_save(&writer, path);
    gguf_writer_free(&writer);
}

static uint64_t find_smallest_budget(const site *s)
{
    trip t = {.at = s};
    const junco_conversation_options conversation = settings();
    const junco_plan_options options = {.struct_size = sizeof options,
                                        .conversation = &conversation};
    const junco_engine_options two = engine_options(&t, 2);
    junco_plan plan;
    if (junco_engine_open(&t.engine, s->model, &two, NULL) != JUNCO_OK ||
        junco_engine_plan(t.engine, &options, &plan, sizeof plan, NULL) != JUNCO_OK) {
        abort();
    }
    trip_close(&t);
    return plan.smallest_budget_bytes;
}

site site_make(const route *r)
{
    site s = {.folder = "trip-XXXXXX"};
    if (!mkdtemp(s.folder)) {
        abort();
    }
    snprintf(s.model, TRIP_PATH, "%.31s/model.gguf", s.folder);
    snprintf(s.mmproj, TRIP_PATH, "%.31s/mmproj.gguf", s.folder);
    snprintf(s.saved, TRIP_PATH, "%.31s/chat.junco", s.folder);
    snprintf(s.cache, TRIP_PATH, "%.31s/cache", s.folder);
    random_seed(1);
    write_model(s.model, r->model);
    write_model(s.mmproj, (tiny_options){.architecture = "mmproj", .is_small = true});
    s.model_file = fopen(s.model, "re");
    if (!s.model_file) {
        abort();
    }
    s.smallest_budget_bytes = find_smallest_budget(&s);
    return s;
}

void site_remove(site *s)
{
    if (fclose(s->model_file) != 0 || !folder_remove(s->folder)) {
        abort();
    }
}
