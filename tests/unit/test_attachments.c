/* Images and audio through the public API, on a tiny Gemma 4. */
#include "support/unit.h"

#include "base/sizes.h"
#include "support/random.h"
#include "support/tiny_model.h"

#include <math.h>
#include <pthread.h>

enum { BOTH = JUNCO_ENCODER_VISION | JUNCO_ENCODER_AUDIO, N_SOUND = 31 * 8000 };

static uint8_t noise[64 * 64 * 4];
static float sound[N_SOUND];

typedef struct rig {
    gguf_writer model, mmproj;
    junco_engine *engine;
    junco_conversation *conversation;
    junco_message *message;
    junco_reply_options options;
} rig;

typedef struct result {
    junco_status status;
    junco_reply_stats stats;
    float logits[TINY_GEMMA_VOCAB]; /* of the first token */
} result;

static void new_message(rig *r)
{
    junco_message_close(r->message);
    assert_ok(junco_message_create(&r->message, JUNCO_ROLE_USER, &failure));
}

static void new_conversation(rig *r)
{
    junco_conversation_close(r->conversation);
    assert_ok(junco_conversation_create(&r->conversation, r->engine, NULL, &failure));
}

static junco_status attach_written(rig *r)
{
    gguf_writer_finish(&r->mmproj);
    return junco_engine_attach_mmproj_memory(r->engine, r->mmproj.file.items, r->mmproj.file.count,
                                             &failure);
}

static gguf_writer *write_afresh(rig *r, const char *architecture, const char *left_out)
{
    gguf_writer_free(&r->mmproj);
    tiny_model_write(
        &r->mmproj,
        (tiny_options){.architecture = architecture, .is_small = true, .left_out = left_out});
    return &r->mmproj;
}

static junco_status attach(rig *r, const char *architecture, const char *left_out)
{
    write_afresh(r, architecture, left_out);
    return attach_written(r);
}

static rig open_model(const char *architecture, const char *chat_template)
{
    rig r = {0};
    tiny_model_write(&r.model, (tiny_options){.architecture = architecture,
                                              .is_small = true,
                                              .chat_template = chat_template});
    assert_ok(tiny_engine_open(&r.engine, &r.model, &failure));
    junco_reply_options_init(&r.options, sizeof r.options);
    r.options.max_tokens = 3;
    r.options.seed = 1;
    r.options.flags = JUNCO_REPLY_IGNORE_EOS;
    new_conversation(&r);
    new_message(&r);
    return r;
}

static rig open_rig(void)
{
    rig r = open_model("gemma4", NULL);
    assert_ok(attach(&r, "mmproj", NULL));
    return r;
}

static void close_rig(rig *r)
{
    junco_engine_close(r->engine);
    junco_message_close(r->message);
    junco_conversation_close(r->conversation);
    gguf_writer_free(&r->model);
    gguf_writer_free(&r->mmproj);
}

static junco_image image_of(const uint8_t *pixels, size_t width, size_t height)
{
    junco_image image;
    junco_image_init(&image, sizeof image);
    image.pixels = pixels;
    image.width = width;
    image.height = height;
    image.max_tokens = JUNCO_MIN_IMAGE_TOKENS;
    return image;
}

static junco_audio audio_of(const void *samples, size_t n_frames, uint32_t rate)
{
    junco_audio audio;
    junco_audio_init(&audio, sizeof audio);
    audio.samples = samples;
    audio.n_frames = n_frames;
    audio.sample_rate = rate;
    return audio;
}

static junco_status add_image(const rig *r, junco_image image)
{
    return junco_message_add_image(r->message, &image, &failure);
}

static junco_status add_audio(const rig *r, junco_audio audio)
{
    return junco_message_add_audio(r->message, &audio, &failure);
}

static junco_status extend(const rig *r, junco_audio audio)
{
    return junco_message_extend_audio(r->message, &audio, &failure);
}

static void add_text(const rig *r, const char *text)
{
    assert_ok(junco_message_add_text(r->message, text, strlen(text), &failure));
}

static void read_ahead(const rig *r)
{
    assert_ok(junco_conversation_read_ahead(r->conversation, r->message, &r->options, &failure));
}

/* Sends the message, and cancels the reply after `n_events`. */
static result run_reply(const rig *r, size_t n_events, junco_error *error)
{
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    result out = {
        .status = junco_conversation_send(&reply, r->conversation, r->message, &r->options, error)};
    while (out.status == JUNCO_OK && (!event || event->kind != JUNCO_EVENT_END)) {
        if (n_events-- == 0) {
            junco_reply_cancel(reply);
        }
        out.status = junco_reply_next(reply, &event, error);
        out.stats = event ? *event->stats : out.stats;
        if (event && event->logits && out.stats.n_generated_tokens == 1) {
            memcpy(out.logits, event->logits,
                   junco_engine_model(r->engine)->n_vocab * sizeof *out.logits);
        }
    }
    junco_reply_close(reply);
    return out;
}

static junco_status try_to_send(const rig *r)
{
    return run_reply(r, SIZE_MAX, &failure).status;
}

static result ask(const rig *r)
{
    const result out = run_reply(r, SIZE_MAX, &failure);
    assert_ok(out.status);
    assert_true(isfinite(out.logits[0]));
    return out;
}

/* Sends the message to a new conversation, and starts another message. */
static result ask_afresh(rig *r)
{
    new_conversation(r);
    const result out = ask(r);
    new_message(r);
    return out;
}

#define assert_same_logits(a, b) assert_memory_equal((a).logits, (b).logits, sizeof(a).logits)
#define assert_other_logits(a, b) assert_memory_not_equal((a).logits, (b).logits, sizeof(a).logits)

/* The cache with each run of a medium's tokens as '#', and markers and bytes as themselves. */
static void check_cache_starts(const rig *r, const char *expected)
{
    size_t n_tokens = 0;
    const junco_token *tokens = junco_conversation_tokens(r->conversation, &n_tokens);
    jn_bytes seen = {0};
    for (size_t i = 0; i < n_tokens; i++) {
        char *text = NULL;
        size_t size = 0;
        if (tokens[i] >= 0) {
            assert_ok(junco_engine_detokenize(r->engine, &tokens[i], 1, &text, &size, &failure));
        }
        assert_true(text ? jn_bytes_append(&seen, text, size)
                         : jn_bytes_append(&seen, "#", tokens[i] != tokens[i - 1]));
        junco_free(text);
    }
    assert_in_range(strlen(expected), 1, seen.count);
    assert_memory_equal(seen.items, expected, strlen(expected));
    free(seen.items);
}

TEST(parts_keep_their_order_and_typed_markers_stay_text)
{
    rig r = open_rig();
    add_text(&r, "a<|image|>");
    assert_ok(add_image(&r, image_of(noise, 40, 30)));
    assert_ok(add_audio(&r, audio_of(sound, 4000, 16000)));
    add_text(&r, "b");
    add_text(&r, "c");
    assert_ok(add_image(&r, image_of(noise, 10, 10)));
    const result first = ask(&r);
    check_cache_starts(&r, "<bos><|turn>user\na<|image|><|image>#<image|><|audio>#<audio|>bc"
                           "<|image>#<image|><turn|>\n<|turn>model\n");
    assert_int_equal(first.stats.n_image_tokens, 9 * 7 + 8 * 8);
    assert_int_equal(first.stats.n_audio_tokens, 6);
    assert_true(first.stats.first_token_seconds >=
                first.stats.image_seconds + first.stats.audio_seconds);
    close_rig(&r);
}

TEST(a_later_turn_neither_encodes_nor_reads_the_media_again)
{
    result second[2];
    for (size_t afresh = 0; afresh < 2; afresh++) {
        rig r = open_rig();
        r.options.max_tokens = 600; /* more than the ring can step back */
        assert_ok(add_image(&r, image_of(noise, 40, 30)));
        const result first = ask(&r);
        new_message(&r);
        add_text(&r, "and?");
        r.options.max_tokens = 1;
        if (afresh) { /* displaces the cache, but leaves the history */
            junco_reply *reply = NULL;
            assert_ok(junco_conversation_complete(&reply, r.conversation, &(junco_token){9}, 1,
                                                  NULL, &failure));
            junco_reply_close(reply);
        }
        second[afresh] = ask(&r);
        assert_int_equal(second[afresh].stats.n_image_tokens, 0);
        assert_true(afresh ? second[1].stats.n_cached_tokens == 0
                           : second[0].stats.n_cached_tokens + 6 >= first.stats.n_prompt_tokens);
        close_rig(&r);
    }
    assert_same_logits(second[0], second[1]);
}

static void check_pieces(rig *r, size_t n_samples, uint32_t rate, size_t longest)
{
    add_text(r, "hear");
    assert_ok(add_audio(r, audio_of(sound, n_samples, rate)));
    add_text(r, "this");
    const result whole = ask_afresh(r);

    new_conversation(r);
    add_text(r, "hear");
    for (size_t done = 0; done < n_samples;) {
        const size_t n = jn_min(n_samples - done, random_below(random_below(2) ? 200 : longest));
        assert_ok(extend(r, audio_of(sound + done, n, rate)));
        read_ahead(r);
        done += n;
    }
    add_text(r, "this");
    const result pieces = ask(r);
    new_message(r);
    assert_same_logits(whole, pieces);
    assert_in_range(pieces.stats.n_audio_tokens, 0, 2);
    assert_in_range(pieces.stats.n_prefilled_tokens, 1, 2 + strlen("|this|\n|model\n"));
}

TEST(audio_in_pieces_gives_the_same_bits_and_leaves_little_to_do)
{
    rig r = open_rig();
    for (size_t i = 0; i < 4; i++) { /* each count of frames in the last token */
        check_pieces(&r, 9000 + 160 * i, 16000, 3000);
    }
    check_pieces(&r, 30011, 44100, 9000);
    check_pieces(&r, N_SOUND, 8000, 60000);
    check_cache_starts(&r, "<bos><|turn>user\nhear<|audio>#<audio|><|audio>#<audio|>this<turn|>");
    close_rig(&r);
}

TEST(a_cancelled_message_keeps_its_work_unless_its_clip_has_grown)
{
    rig r = open_rig();
    assert_ok(add_image(&r, image_of(noise, 20, 20)));
    assert_ok(add_audio(&r, audio_of(sound, 1000, 16000)));
    assert_int_equal(run_reply(&r, 3, &failure).stats.finish, JUNCO_FINISH_CANCELLED);
    assert_ok(extend(&r, audio_of(sound + 1000, 1000, 16000)));
    const result again = ask(&r);
    assert_int_equal(again.stats.n_image_tokens, 0);
    assert_int_equal(again.stats.n_audio_tokens, 3);
    const result fresh = ask_afresh(&r);
    assert_same_logits(again, fresh);
    close_rig(&r);
}

TEST(reading_ahead_leaves_the_history_and_earlier_turns_alone)
{
    rig r = open_rig();
    assert_ok(add_image(&r, image_of(noise, 20, 20)));
    read_ahead(&r);
    new_message(&r);
    assert_ok(add_image(&r, image_of(noise + 3, 20, 20))); /* not what was read ahead */
    const result first = ask(&r);
    const result fresh = ask_afresh(&r);
    assert_same_logits(first, fresh);
    assert_ok(extend(&r, audio_of(sound, 10, 16000))); /* too little for a token */
    read_ahead(&r);
    size_t n_cached = 0;
    (void)junco_conversation_tokens(r.conversation, &n_cached);
    assert_true(n_cached >= first.stats.n_prompt_tokens);
    close_rig(&r);
}

TEST(other_layouts_of_the_same_pixels_give_the_same_bits)
{
    uint8_t rgb[4][4][3];
    uint8_t rgba[4][5][4] = {{{0}}};
    for (size_t i = 0; i < (size_t)4 * 4 * 3; i++) {
        const size_t pixel = i / 3;
        rgba[pixel / 4][pixel % 4][i % 3] = pixel == 6 ? 55 : noise[i];
        rgba[pixel / 4][pixel % 4][3] = pixel == 5 ? 0 : pixel == 6 ? 51 : 255;
        rgb[pixel / 4][pixel % 4][i % 3] = pixel == 5 ? 255 : pixel == 6 ? 215 : noise[i];
    }
    rig r = open_rig();
    assert_ok(add_image(&r, image_of((const uint8_t *)rgb, 4, 4)));
    const result plain = ask_afresh(&r);
    junco_image image = image_of((const uint8_t *)rgba, 4, 4);
    image.format = JUNCO_PIXELS_RGBA;
    image.stride_bytes = sizeof rgba[0];
    assert_ok(add_image(&r, image));
    const result padded = ask_afresh(&r);
    assert_ok(add_image(&r, image_of(noise, 4, 4)));
    const result other = ask_afresh(&r);
    assert_same_logits(plain, padded);
    assert_other_logits(plain, other);
    close_rig(&r);
}

TEST(channels_are_averaged_and_integers_scaled)
{
    enum { N = 800 };
    int16_t stereo[N][2];
    float mono[N];
    for (size_t i = 0; i < N; i++) {
        stereo[i][0] = (int16_t)(sound[i] * 32767);
        stereo[i][1] = (int16_t)(sound[N + i] * 32767);
        mono[i] = (float)(stereo[i][0] + stereo[i][1]) / 65536;
    }
    rig r = open_rig();
    assert_ok(add_audio(&r, audio_of(mono, N, 16000)));
    const result one = ask_afresh(&r);
    junco_audio audio = audio_of(stereo, N, 16000);
    audio.n_channels = 2;
    audio.format = JUNCO_SAMPLES_S16;
    assert_ok(add_audio(&r, audio));
    const result two = ask_afresh(&r);
    assert_same_logits(one, two);
    close_rig(&r);
}

TEST(bad_media_are_refused_and_the_message_is_as_it_was)
{
    rig r = open_rig();
    assert_ok(add_audio(&r, audio_of(sound, 800, 16000)));
    const result expected = ask_afresh(&r);
    assert_ok(add_audio(&r, audio_of(sound, 800, 16000)));

    assert_refused(add_image(&r, image_of(noise, 0, 5)), JUNCO_ERR_ARGUMENT, "empty");
    assert_refused(add_image(&r, image_of(NULL, 5, 5)), JUNCO_ERR_ARGUMENT, "empty");
    assert_refused(add_image(&r, image_of(noise, 16384, 8193)), JUNCO_ERR_LIMIT, "16384 by 8193");
    assert_refused(add_image(&r, image_of(noise, SIZE_MAX / 2 + 1, 2)), JUNCO_ERR_LIMIT, "a side");
    junco_image image = image_of(noise, 5, 5);
    image.stride_bytes = 5;
    assert_refused(add_image(&r, image), JUNCO_ERR_ARGUMENT, "stride");
    image = image_of(noise, 5, 5);
    image.max_tokens = 1121;
    assert_refused(add_image(&r, image), JUNCO_ERR_ARGUMENT, "70 to 1120");

    assert_refused(add_audio(&r, audio_of(sound, 0, 16000)), JUNCO_ERR_ARGUMENT, "empty");
    assert_refused(add_audio(&r, audio_of(sound, 9, 0)), JUNCO_ERR_ARGUMENT, "sample rate");
    assert_refused(add_audio(&r, audio_of(sound, 1200001, 1000)), JUNCO_ERR_LIMIT, "1200 seconds");
    assert_refused(extend(&r, audio_of(sound, SIZE_MAX, 16000)), JUNCO_ERR_LIMIT, "1200 seconds");
    assert_refused(extend(&r, audio_of(sound, 9, 8000)), JUNCO_ERR_ARGUMENT, "cannot continue");
    assert_refused(extend(&r, audio_of((float[]){0, NAN}, 2, 16000)), JUNCO_ERR_ARGUMENT,
                   "sample 1");
    assert_refused(add_audio(&r, audio_of((float[]){INFINITY}, 1, 16000)), JUNCO_ERR_ARGUMENT,
                   "finite");
    junco_audio audio = audio_of(sound, 9, 16000);
    audio.n_channels = 0;
    assert_refused(add_audio(&r, audio), JUNCO_ERR_ARGUMENT, "channels");
    const result after = ask_afresh(&r);
    assert_same_logits(expected, after);

    for (size_t i = 0; i < JUNCO_MAX_MESSAGE_MEDIA; i++) {
        assert_ok(add_image(&r, image_of(noise, 1, 1)));
    }
    assert_refused(add_image(&r, image_of(noise, 1, 1)), JUNCO_ERR_LIMIT, "at most 256");
    junco_message_close(r.message);
    assert_ok(junco_message_create(&r.message, JUNCO_ROLE_SYSTEM, &failure));
    assert_refused(add_image(&r, image_of(noise, 1, 1)), JUNCO_ERR_ARGUMENT, "user's message");
    close_rig(&r);
}

static void check_goes_on(rig *r)
{
    new_message(r);
    add_text(r, "hello");
    const result after = ask(r);
    const result fresh = ask_afresh(r);
    assert_same_logits(after, fresh);
    new_conversation(r);
}

TEST(media_that_the_engine_cannot_take_leave_the_conversation_as_it_was)
{
    rig r = open_model("qwen35", NULL);
    assert_false(junco_engine_model(r.engine)->takes_mmproj);
    assert_refused(attach(&r, "mmproj", NULL), JUNCO_ERR_UNSUPPORTED, "text only");
    assert_ok(add_image(&r, image_of(noise, 5, 5)));
    assert_refused(try_to_send(&r), JUNCO_ERR_UNSUPPORTED, "text only");
    check_goes_on(&r);
    close_rig(&r);

    r = open_model("gemma4", NULL);
    assert_true(junco_engine_model(r.engine)->takes_mmproj);
    assert_ok(add_image(&r, image_of(noise, 5, 5)));
    assert_refused(try_to_send(&r), JUNCO_ERR_UNSUPPORTED, "give it the mmproj");
    assert_refused(attach(&r, "mmproj-other", NULL), JUNCO_ERR_UNSUPPORTED, "of 16 values");
    assert_refused(attach(&r, "gemma4", NULL), JUNCO_ERR_UNSUPPORTED, "not an mmproj");
    gguf_put_string(write_afresh(&r, "mmproj", "clip.vision.projector_type"), "clip.projector_type",
                    "gemma3");
    assert_refused(attach_written(&r), JUNCO_ERR_UNSUPPORTED, "\"gemma3\"");
    assert_ok(attach(&r, "mmproj", "clip.has_vision_encoder"));
    assert_int_equal(junco_engine_encoders(r.engine), JUNCO_ENCODER_AUDIO);
    assert_refused(junco_engine_attach_mmproj_memory(r.engine, r.mmproj.file.items,
                                                     r.mmproj.file.count, &failure),
                   JUNCO_ERR_ARGUMENT, "already");
    new_message(&r);
    assert_ok(add_audio(&r, audio_of(sound, 800, 16000)));
    assert_ok(add_image(&r, image_of(noise, 5, 5)));
    assert_refused(junco_conversation_add(r.conversation, r.message, &failure),
                   JUNCO_ERR_UNSUPPORTED, "no image encoder");
    new_message(&r);
    assert_ok(add_audio(&r, audio_of(sound, 160, 16000)));
    assert_refused(try_to_send(&r), JUNCO_ERR_ARGUMENT, "10 ms");
    check_goes_on(&r);
    close_rig(&r);
}

TEST(a_damaged_encoder_or_a_template_without_media_is_an_error)
{
    rig r = open_model("gemma4", NULL);
    gguf_put_tensor(write_afresh(&r, "mmproj", "a.blk.0.conv_dw.weight"), "v.std_bias", JN_F32, 1,
                    (size_t[]){8}, NULL);
    assert_ok(attach_written(&r));
    assert_ok(add_audio(&r, audio_of(sound, 800, 16000)));
    assert_refused(try_to_send(&r), JUNCO_ERR_FORMAT, "a.blk.0.conv_dw.weight is missing");
    new_message(&r);
    assert_ok(add_image(&r, image_of(noise, 5, 5)));
    assert_refused(try_to_send(&r), JUNCO_ERR_UNSUPPORTED, "v.std_bias");
    check_goes_on(&r);
    close_rig(&r);

    r = open_rig();
    assert_ok(add_image(&r, image_of(noise, 64, 1)));
    assert_refused(try_to_send(&r), JUNCO_ERR_LIMIT, "the encoder takes 64");
    check_goes_on(&r);
    close_rig(&r);

    r = open_model("gemma4", "{% for m in messages %}{{ m.content }}{% endfor %}");
    assert_ok(attach(&r, "mmproj", NULL));
    assert_ok(add_image(&r, image_of(noise, 5, 5)));
    assert_refused(try_to_send(&r), JUNCO_ERR_TEMPLATE, "leaves out an image");
    check_goes_on(&r);
    close_rig(&r);
}

TEST(an_encoder_loads_on_first_use_and_again_after_its_release)
{
    rig r = open_rig();
    assert_int_equal(junco_engine_encoders(r.engine), BOTH);
    assert_int_equal(junco_engine_loaded_encoders(r.engine), 0);
    assert_ok(add_audio(&r, audio_of(sound, 3000, 16000)));
    const result expected = ask_afresh(&r);
    assert_int_equal(junco_engine_loaded_encoders(r.engine), JUNCO_ENCODER_AUDIO);
    junco_engine_release_encoders(r.engine, JUNCO_ENCODER_VISION);
    assert_int_equal(junco_engine_loaded_encoders(r.engine), JUNCO_ENCODER_AUDIO);

    new_conversation(&r);
    assert_ok(extend(&r, audio_of(sound, 2000, 16000)));
    read_ahead(&r);
    junco_engine_release_encoders(r.engine, BOTH);
    assert_int_equal(junco_engine_loaded_encoders(r.engine), 0);
    assert_ok(extend(&r, audio_of(sound + 2000, 1000, 16000)));
    const result after = ask(&r);
    assert_same_logits(expected, after);
    close_rig(&r);
}

typedef struct talker {
    rig rig;
    result result;
} talker;

static void *talk(void *argument)
{
    talker *t = argument;
    t->result = run_reply(&t->rig, SIZE_MAX, NULL);
    junco_engine_release_encoders(t->rig.engine, BOTH);
    return NULL;
}

TEST(threads_share_the_encoders_while_they_are_released)
{
    rig r = open_rig();
    assert_ok(add_audio(&r, audio_of(sound, 3000, 16000)));
    assert_ok(add_image(&r, image_of(noise, 20, 20)));
    const result expected = ask(&r);
    talker talkers[3];
    pthread_t threads[JN_COUNT(talkers)];
    pthread_attr_t small;
    assert_int_equal(pthread_attr_init(&small) | pthread_attr_setstacksize(&small, STACK_BYTES), 0);
    for (size_t i = 0; i < JN_COUNT(talkers); i++) {
        talkers[i].rig = r;
        talkers[i].rig.conversation = NULL;
        new_conversation(&talkers[i].rig);
        assert_int_equal(pthread_create(&threads[i], &small, talk, &talkers[i]), 0);
    }
    for (size_t i = 0; i < JN_COUNT(talkers); i++) {
        junco_engine_release_encoders(r.engine, BOTH);
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_same_logits(expected, talkers[i].result);
        junco_conversation_close(talkers[i].rig.conversation);
    }
    assert_int_equal(junco_engine_loaded_encoders(r.engine), 0);
    pthread_attr_destroy(&small);
    close_rig(&r);
}

TEST(gemma_can_think_and_has_its_own_sampling_settings)
{
    rig r = open_rig();
    assert_true(junco_engine_model(r.engine)->can_think);
    r.options.thinking = JUNCO_THINKING_ON;
    r.options.max_tokens = 200;
    junco_token replies[2][200];
    for (size_t i = 0; i < 2; i++) {
        new_conversation(&r);
        (void)ask(&r);
        check_cache_starts(&r, "<bos><|turn>system\n<|think|>\n<turn|>\n<|turn>user\n");
        size_t n_tokens = 0;
        const junco_token *tokens = junco_conversation_tokens(r.conversation, &n_tokens);
        memcpy(replies[i], tokens + n_tokens - JN_COUNT(replies[i]), sizeof replies[i]);
        r.options.temperature = 1;
        r.options.top_k = 64;
        r.options.top_p = 0.95F;
        r.options.min_p = r.options.presence_penalty = r.options.frequency_penalty = 0;
    }
    assert_memory_equal(replies[0], replies[1], sizeof replies[0]);
    close_rig(&r);
}

int main(void)
{
    random_seed(7);
    random_floats(sound, N_SOUND, 0.5F);
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (uint8_t)random_bits();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_keep_their_order_and_typed_markers_stay_text),
        cmocka_unit_test(a_later_turn_neither_encodes_nor_reads_the_media_again),
        cmocka_unit_test(audio_in_pieces_gives_the_same_bits_and_leaves_little_to_do),
        cmocka_unit_test(a_cancelled_message_keeps_its_work_unless_its_clip_has_grown),
        cmocka_unit_test(reading_ahead_leaves_the_history_and_earlier_turns_alone),
        cmocka_unit_test(other_layouts_of_the_same_pixels_give_the_same_bits),
        cmocka_unit_test(channels_are_averaged_and_integers_scaled),
        cmocka_unit_test(bad_media_are_refused_and_the_message_is_as_it_was),
        cmocka_unit_test(media_that_the_engine_cannot_take_leave_the_conversation_as_it_was),
        cmocka_unit_test(a_damaged_encoder_or_a_template_without_media_is_an_error),
        cmocka_unit_test(an_encoder_loads_on_first_use_and_again_after_its_release),
        cmocka_unit_test(threads_share_the_encoders_while_they_are_released),
        cmocka_unit_test(gemma_can_think_and_has_its_own_sampling_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
