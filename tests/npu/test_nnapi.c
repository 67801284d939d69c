/* The NNAPI route, against the fake. */
#include "backends/npu/nnapi_api.h"
#include "formats/blocks.h"
#include "npu/fake_nnapi.h"
#include "npu/samples.h"
#include "platform/folder.h"
#include "platform/library.h"
#include "platform/thread.h"
#include "support/folder.h"
#include "support/unit.h"

#include <math.h>

/* Rounding to int8 leaves an error of up to about 1e-2 in each product. */
#define PRODUCT_BOUND 0.015
#define MLP_BOUND 0.03

static const char *const folders[] = {FAKE_FOLDER};
static const jn_device_options usual = {folders, 1, .allows_fp16 = true};
static const sample_shape small_mlp = {JN_GELU, JN_Q8_0, 5, 64, {96}, 2, 0.5f};

static fake_nnapi_record record(void)
{
    fake_nnapi_record (*read_record)(void) = NULL;
    if (!jn_library_find(FAKE_FOLDER "/libneuralnetworks.so", "fake_nnapi_read_record",
                         &read_record)) {
        abort();
    }
    return read_record();
}

static void use_phone(const char *settings)
{
    setenv("JUNCO_FAKE_NNAPI", "another", 1);
    assert_int_equal(record().n_live_objects, 0);
    setenv("JUNCO_FAKE_NNAPI", settings, 1);
}

static jn_npu *open_phone(const char *settings, jn_device_options options)
{
    jn_npu *npu = NULL;
    use_phone(settings);
    assert_ok(jn_nnapi_kind.open(&npu, &options, true, &failure));
    return npu;
}

static void close_phone(jn_npu *npu)
{
    npu->table->close(npu);
    assert_int_equal(record().n_live_objects, 0);
}

static double error_of(jn_npu *npu, sample_shape shape)
{
    sample s = sample_create(shape);
    assert_ok(sample_try(&s, npu, &failure));
    const double error = sample_error(&s);
    sample_free(&s);
    return error;
}

TEST(every_type_and_form_is_near_float64)
{
    jn_npu *npu = open_phone("", usual);
    assert_string_equal(npu->name, "fake-npu (NNAPI)");
    for (uint32_t id = 0; id < JN_TYPE_LIMIT; id++) {
        if (jn_type_find(id) && jn_type_find(id)->runs) {
            const sample_shape shape = {JN_LINEAR, (jn_type)id, 3, 256, {40, 4, 33, 8}, 0, 0};
            assert_true(error_of(npu, shape) < PRODUCT_BOUND);
        }
    }
    for (jn_curve curve = JN_SILU; curve <= JN_GELU; curve++) {
        assert_true(error_of(npu, (sample_shape){curve, JN_Q4_0, 8, 64, {96}, 0, 0}) < MLP_BOUND);
        assert_true(error_of(npu, (sample_shape){curve, JN_F16, 64, 64, {40}, 4, 0.125f}) <
                    MLP_BOUND);
    }
    close_phone(npu);
}

/* With weights that int8 holds exactly, output i is curve(x[i]) * x[1] / 4, where x[1] is 1. */
TEST(the_curves_are_right_up_to_16000_in_fp16)
{
    enum { WIDTH = 64 };
    jn_npu *npu = open_phone("", usual);
    for (jn_curve curve = JN_SILU; curve <= JN_GELU; curve++) {
        sample s = sample_create((sample_shape){curve, JN_F32, 1, WIDTH, {WIDTH}, 0, 0.25f});
        for (size_t m = 0; m < 3; m++) {
            float *weights = (float *)s.graph.matrices[m].data;
            for (size_t i = 0; i < WIDTH * WIDTH; i++) {
                weights[i] = i % WIDTH == (m == JN_GRAPH_UP ? 1 : i / WIDTH) ? 1 : 0;
            }
        }
        for (size_t i = 0; i < WIDTH; i++) {
            const float size = i < 40 ? (float)i / 8 : 16000 * powf(0.7f, (float)(WIDTH - 1 - i));
            s.input[i] = jn_half_to_float(jn_float_to_half(i % 2 ? size : -size));
        }
        s.input[0] = -16000;
        s.input[1] = 1;
        assert_ok(sample_try(&s, npu, &failure));
        double *expected = sample_expected(&s, 0);
        for (size_t i = 0; i < WIDTH; i++) {
            assert_true(fabs(s.outputs[0][i] - expected[i]) < 1e-4 + 2e-3 * fabs(expected[i]));
        }
        free(expected);
        sample_free(&s);
    }
    assert_int_equal(record().n_saturated, 0);
    close_phone(npu);
}

TEST(only_fp16_saturates)
{
    sample s = sample_create((sample_shape){JN_LINEAR, JN_F32, 2, 64, {16}, 0, 0});
    s.input[3] = 1e5f;
    for (unsigned is_fp16 = 0; is_fp16 < 2; is_fp16++) {
        jn_npu *npu = open_phone("", (jn_device_options){folders, 1, .allows_fp16 = is_fp16});
        assert_ok(sample_try(&s, npu, &failure));
        assert_int_equal(record().is_relaxed, is_fp16);
        assert_int_equal(record().n_saturated, is_fp16);
        assert_int_equal(sample_error(&s) > 0.3, is_fp16);
        close_phone(npu);
    }
    sample_free(&s);
}

TEST(a_phone_without_an_accelerator_is_refused)
{
    jn_npu *npu = NULL;
    use_phone("reference-only");
    assert_refused(jn_nnapi_kind.open(&npu, &usual, true, &failure), JUNCO_ERR_UNSUPPORTED,
                   "no accelerator on this phone, only: nnapi-reference;");
    use_phone("no-npu");
    assert_refused(jn_nnapi_kind.open(&npu, &usual, true, &failure), JUNCO_ERR_UNSUPPORTED,
                   "only: fake-cpu, fake-gpu, nnapi-reference;");
    assert_refused(jn_nnapi_kind.open(&npu, &(jn_device_options){0}, true, &failure),
                   JUNCO_ERR_UNSUPPORTED, "libneuralnetworks.so was not found");
    assert_null(npu);
    assert_int_equal(record().n_live_objects, 0);
}

TEST(a_missing_operation_is_named)
{
    static const char *const settings[] = {"lacks=ADD", "lacks=DEQUANTIZE", "lacks=MUL",
                                           "lacks=FULLY_CONNECTED", "lacks=LOGISTIC"};
    sample s = sample_create(small_mlp);
    for (size_t i = 0; i < JN_COUNT(settings); i++) {
        jn_npu *npu = open_phone(settings[i], usual);
        assert_refused(sample_try(&s, npu, &failure), JUNCO_ERR_UNSUPPORTED, settings[i] + 6);
        assert_non_null(strstr(failure.message, "fake-npu"));
        close_phone(npu);
    }
    jn_npu *npu = open_phone("lacks=LOGISTIC", usual);
    assert_true(error_of(npu, (sample_shape){JN_LINEAR, JN_F16, 2, 64, {8}, 0, 0}) < PRODUCT_BOUND);
    close_phone(npu);
    npu = open_phone("fp16-only", (jn_device_options){folders, 1, .allows_fp16 = false});
    assert_refused(sample_try(&s, npu, &failure), JUNCO_ERR_UNSUPPORTED, "allow fp16");
    close_phone(npu);
    sample_free(&s);
}

TEST(loading_compiles_nothing_and_keeps_the_preference)
{
    for (int is_sustained = 0; is_sustained < 2; is_sustained++) {
        jn_device_options options = usual;
        options.is_sustained = is_sustained;
        jn_npu *npu = open_phone("", options);
        assert_true(error_of(npu, small_mlp) < MLP_BOUND);
        assert_int_equal(record().n_compiled, 1);
        assert_int_equal(record().n_from_cache, 1);
        assert_int_equal(record().preference, is_sustained ? 2 : 1);
        assert_int_equal(jn_nnapi_kind.fingerprint(&options) != jn_nnapi_kind.fingerprint(&usual),
                         is_sustained);
        close_phone(npu);
    }
}

TEST(a_fingerprint_follows_the_libraries_without_loading_them)
{
    char folder[] = "/tmp/junco-libraries-XXXXXX";
    const jn_device_options options = {(const char *[]){mkdtemp(folder)}, 1, .allows_fp16 = true};
    const jn_npu_kind *kinds[] = {&jn_nnapi_kind, &jn_litert_kind};
    static const char *const names[] = {"libneuralnetworks.so", "libLiteRtDispatch_Any.so"};
    for (size_t i = 0; i < JN_COUNT(kinds); i++) {
        assert_true(folder_write(folder, names[i], "one"));
        const uint64_t before = kinds[i]->fingerprint(&options);
        assert_true(folder_write(folder, "libother.so", names[i]));
        assert_true(kinds[i]->fingerprint(&options) == before);
        assert_true(folder_write(folder, names[i], "another"));
        assert_true(kinds[i]->fingerprint(&options) != before);
    }
    jn_folder_remove(folder);
}

/* The fake ends the process if two models meet under one token. */
TEST(tokens_tell_weights_and_precisions_apart)
{
    char folder[] = "/tmp/junco-tokens-XXXXXX";
    assert_non_null(mkdtemp(folder));
    sample samples[] = {sample_create(small_mlp), sample_create(small_mlp)};
    for (size_t i = 0; i < 4; i++) {
        jn_npu *npu = open_phone("", (jn_device_options){folders, 1, .allows_fp16 = i / 2});
        assert_ok(npu->table->compile(npu, &samples[i % 2].graph, folder, &failure));
        assert_int_equal(record().n_compiled, 1);
        close_phone(npu);
    }
    jn_npu *npu = open_phone("", usual);
    jn_program *program = NULL;
    assert_true(folder_write(folder, "constants", "cut short"));
    assert_refused(npu->table->load(npu, &samples[0].graph, folder, &program, &failure),
                   JUNCO_ERR_IO, "constants");
    close_phone(npu);
    sample_free(&samples[0]);
    sample_free(&samples[1]);
    jn_folder_remove(folder);
}

TEST(failures_name_their_cause)
{
    sample s = sample_create(small_mlp);
    jn_npu *npu = open_phone("fails=2", usual);
    assert_ok(sample_try(&s, npu, &failure));
    assert_refused(sample_try(&s, npu, &failure), JUNCO_ERR_UNSUPPORTED,
                   "run a graph: error 5 (OP_FAILED)");
    assert_true(s.outputs[0][0] == 0);
    close_phone(npu);

    npu = open_phone("cached-only", usual);
    assert_refused(sample_try(&s, npu, &failure), JUNCO_ERR_UNSUPPORTED, "compile a graph");
    close_phone(npu);

    npu = open_phone("wrong", usual);
    assert_true(error_of(npu, small_mlp) > 0.4);
    memset((void *)s.graph.matrices[JN_GRAPH_UP].data, 0xFF, 2);
    assert_refused(sample_try(&s, npu, &failure), JUNCO_ERR_FORMAT, "not finite");
    close_phone(npu);
    sample_free(&s);
}

/* The other tests say something of the route only if the fake would object. */
TEST(the_fake_enforces_the_rules)
{
    enum { BAD_DATA = 4, BAD_STATE = 6, FLOAT32 = 3, INT8_PER_CHANNEL = 11, LOGISTIC = 14 };
    static const uint32_t shape[] = {2, 8};
    static const uint32_t indexes[] = {0, 1, 2};
    jn_nn_api api;
    jn_nn_model *m = NULL;
    assert_ok(jn_nn_load(&api, FAKE_FOLDER "/libneuralnetworks.so", &failure));
    assert_int_equal(api.create_model(&m), 0);
    assert_int_equal(api.add_operand(m, &(jn_nn_operand){FLOAT32, 2, shape, 1, 0}), BAD_DATA);
    assert_int_equal(api.add_operand(m, &(jn_nn_operand){FLOAT32, 2, shape, 0, 0}), 0);
    assert_int_equal(api.add_operand(m, &(jn_nn_operand){FLOAT32, 2, shape, 0, 0}), 0);
    assert_int_equal(api.add_operand(m, &(jn_nn_operand){INT8_PER_CHANNEL, 2, shape, 0, 0}), 0);
    assert_int_equal(api.add_operation(m, LOGISTIC, 1, &indexes[0], 1, &indexes[1]), 0);
    assert_int_equal(api.add_operation(m, LOGISTIC, 1, &indexes[0], 1, &indexes[1]), BAD_DATA);
    assert_int_equal(api.identify(m, 1, &indexes[0], 1, &indexes[1]), 0);
    assert_int_equal(api.finish_model(m), BAD_DATA);
    assert_int_equal(api.set_value(m, 2, (int8_t[16]){0}, 16), 0);
    assert_int_equal(api.finish_model(m), BAD_DATA);
    assert_int_equal(api.set_channels(m, 2, &(jn_nn_channels){0, 2, (float[]){1, 0}}), BAD_DATA);
    assert_int_equal(api.set_channels(m, 2, &(jn_nn_channels){0, 2, (float[]){1, 1}}), 0);
    assert_int_equal(api.finish_model(m), 0);
    assert_int_equal(api.relax(m, true), BAD_STATE);
    api.free_model(m);
}

typedef struct loading {
    jn_npu *npu;
    sample sample;
    jn_program *programs[8];
} loading;

static void load_all(void *argument)
{
    loading *l = argument;
    for (size_t i = 0; i < JN_COUNT(l->programs); i++) {
        (void)sample_load(&l->sample, l->npu, &l->programs[i], NULL);
    }
}

TEST(one_thread_compiles_while_another_runs)
{
    jn_npu *npu = open_phone("", usual);
    sample s = sample_create(small_mlp);
    loading l = {npu, sample_create((sample_shape){JN_SILU, JN_Q8_0, 16, 96, {64}, 0, 0}), {0}};
    jn_program *program = NULL;
    assert_ok(sample_load(&s, npu, &program, &failure));
    jn_thread *thread = jn_thread_create(load_all, &l);
    for (int i = 0; i < 20; i++) {
        assert_ok(sample_run(&s, npu, program, &failure));
    }
    npu->table->unload(npu, program);
    jn_thread_join(thread);
    assert_true(sample_error(&s) < MLP_BOUND);
    for (size_t i = 0; i < JN_COUNT(l.programs); i++) {
        assert_non_null(l.programs[i]);
        assert_ok(sample_run(&l.sample, npu, l.programs[i], &failure));
        assert_true(sample_error(&l.sample) < MLP_BOUND);
        npu->table->unload(npu, l.programs[i]);
    }
    close_phone(npu);
    sample_free(&s);
    sample_free(&l.sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_form_is_near_float64),
        cmocka_unit_test(the_curves_are_right_up_to_16000_in_fp16),
        cmocka_unit_test(only_fp16_saturates),
        cmocka_unit_test(a_phone_without_an_accelerator_is_refused),
        cmocka_unit_test(a_missing_operation_is_named),
        cmocka_unit_test(loading_compiles_nothing_and_keeps_the_preference),
        cmocka_unit_test(a_fingerprint_follows_the_libraries_without_loading_them),
        cmocka_unit_test(tokens_tell_weights_and_precisions_apart),
        cmocka_unit_test(failures_name_their_cause),
        cmocka_unit_test(the_fake_enforces_the_rules),
        cmocka_unit_test(one_thread_compiles_while_another_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
