/* The route to a Snapdragon's NPU through ONNX Runtime and Qualcomm's plugin. */
#include "backends/npu/npu.h"

#include "backends/npu/chips.h"
#include "backends/npu/qnn_runtime.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/sizes.h"
#include "platform/folder.h"
#include "platform/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COMPILED_NAME "graph.onnx"
#define MIB (UINT64_C(1) << 20)

enum {
    GRAPH_FORM = 1, /* goes up when jn_write_onnx() changes what it writes */
    MAX_PORTS = 1 + JN_GRAPH_MATRICES,
};

typedef struct buffer {
    size_t n_tokens, width;
    jn_ort_tensor *tensor;
    void *values;
} buffer;

typedef struct qnn {
    jn_npu npu;
    const jn_qnn_runtime *runtime;
    jn_qnn_target target;
    jn_ort_allocator *shared; /* these are run()'s alone */
    buffer *buffers;
    size_t n_buffers, buffers_capacity;
    char name[96];
    char version[128];
} qnn;

struct jn_program {
    jn_ort_session *session;
    size_t n_tokens;
    size_t n_ports;
    size_t widths[MAX_PORTS]; /* of the input, and then of the outputs */
};

static junco_status compiled_path(char path[JN_PATH_BYTES], const char *folder, junco_error *error)
{
    if (!jn_path_join(path, folder, COMPILED_NAME)) {
        return jn_fail(error, JUNCO_ERR_IO, "the path of \"%.200s\" is too long; use a shorter one",
                       folder);
    }
    return JUNCO_OK;
}

static junco_status compile(jn_npu *npu, const jn_graph *graph, const char *folder,
                            junco_error *error)
{
    char path[JN_PATH_BYTES];
    JN_TRY(compiled_path(path, folder, error));
    jn_bytes onnx = {0};
    junco_status status = jn_write_onnx(&onnx, graph, error);
    if (status == JUNCO_OK) {
        status = jn_qnn_compile(&((qnn *)npu)->target, &onnx, path, error);
    }
    free(onnx.items);
    jn_memory_trim();
    return status;
}

static void unload(jn_npu *npu, jn_program *program)
{
    if (program) {
        ((qnn *)npu)->runtime->api.ReleaseSession(program->session);
        free(program);
        jn_memory_trim();
    }
}

static junco_status load(jn_npu *npu, const jn_graph *graph, const char *folder, jn_program **out,
                         junco_error *error)
{
    *out = NULL;
    char path[JN_PATH_BYTES];
    JN_TRY(compiled_path(path, folder, error));
    jn_program *program = malloc(sizeof *program);
    if (!program) {
        return jn_fail_memory(error, "a compiled graph");
    }
    *program = (jn_program){NULL, graph->n_tokens, 1, {graph->matrices[0].n_columns}};
    for (size_t i = 0; i < jn_graph_n_outputs(graph); i++) {
        program->widths[program->n_ports++] = jn_graph_output_width(graph, i);
    }
    const junco_status status = jn_qnn_load(&((qnn *)npu)->target, path, &program->session, error);
    if (status != JUNCO_OK) {
        unload(npu, program);
        return status;
    }
    jn_memory_trim();
    *out = program;
    return JUNCO_OK;
}

/* The plugin hands out its allocator only through a session, which the allocator outlives. */
static jn_ort_status get_allocator(qnn *q, const jn_program *program, jn_ort_allocator **out)
{
    const jn_ort_api *api = &q->runtime->api;
    if (!q->npu.copies && !q->shared) {
        const jn_ort_memory *kind =
            api->EpDevice_MemoryInfo(q->runtime->device, JN_ORT_HOST_ACCESSIBLE);
        api->ReleaseStatus(kind ? api->CreateAllocator(program->session, kind, &q->shared) : NULL);
        q->npu.copies = !q->shared;
    }
    *out = q->shared;
    return !q->npu.copies ? NULL : api->GetAllocatorWithDefaultOptions(out);
}

/* Gives a port a buffer of its shape that no earlier port of the program has. */
static junco_status get_buffer(qnn *q, const jn_program *program, size_t port, buffer *out,
                               junco_error *error)
{
    *out = (buffer){.n_tokens = program->n_tokens, .width = program->widths[port]};
    size_t n_taken = 0;
    for (size_t i = 0; i < port; i++) {
        n_taken += program->widths[i] == out->width;
    }
    for (size_t i = 0; i < q->n_buffers; i++) {
        const buffer *b = &q->buffers[i];
        if (b->n_tokens == out->n_tokens && b->width == out->width && n_taken-- == 0) {
            *out = *b;
            return JUNCO_OK;
        }
    }
    buffer *buffers = jn_grow(q->buffers, &q->buffers_capacity, q->n_buffers + 1, sizeof *buffers);
    if (!buffers) {
        return jn_fail_memory(error, "the NPU's buffers");
    }
    q->buffers = buffers;
    const jn_ort_api *api = &q->runtime->api;
    const int64_t shape[] = {1, (int64_t)out->n_tokens, (int64_t)out->width};
    jn_ort_allocator *allocator = NULL;
    jn_ort_status s = get_allocator(q, program, &allocator);
    s = s ? s
          : api->CreateTensorAsOrtValue(allocator, shape, JN_COUNT(shape), JN_ORT_FLOAT,
                                        &out->tensor);
    s = s ? s : api->GetTensorMutableData(out->tensor, &out->values);
    if (s) {
        api->ReleaseValue(out->tensor);
    } else {
        buffers[q->n_buffers++] = *out;
    }
    return jn_qnn_check(s, "allocate a buffer", error);
}

static junco_status get_ports(qnn *q, const jn_program *program, buffer *ports, junco_error *error)
{
    for (size_t i = 0; i < program->n_ports; i++) {
        JN_TRY(get_buffer(q, program, i, &ports[i], error));
    }
    return JUNCO_OK;
}

static void free_buffers(const qnn *q, buffer *buffers, size_t n_buffers)
{
    for (size_t i = 0; i < n_buffers; i++) {
        q->runtime->api.ReleaseValue(buffers[i].tensor);
    }
    free(buffers);
}

/* Moves to ordinary memory for good, and takes the input along. */
static junco_status stop_sharing(qnn *q, const jn_program *program, buffer *ports,
                                 junco_error *error)
{
    buffer *shared = q->buffers;
    const size_t n_shared = q->n_buffers;
    const buffer input = ports[0];
    q->buffers = NULL;
    q->n_buffers = q->buffers_capacity = 0;
    q->npu.copies = true;
    const junco_status status = get_ports(q, program, ports, error);
    if (status == JUNCO_OK) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): every program has an input */
        memcpy(ports[0].values, input.values, input.n_tokens * input.width * sizeof(float));
    }
    free_buffers(q, shared, n_shared);
    return status;
}

static junco_status execute(const qnn *q, const jn_program *program, const buffer *ports,
                            junco_error *error)
{
    static const char *const names[MAX_PORTS] = {"x", "y0", "y1", "y2", "y3"};
    const jn_ort_tensor *input = ports[0].tensor;
    jn_ort_tensor *outputs[JN_GRAPH_MATRICES] = {0};
    for (size_t i = 1; i < program->n_ports; i++) {
        outputs[i - 1] = ports[i].tensor;
    }
    return jn_qnn_check(q->runtime->api.Run(program->session, NULL, names, &input, 1, names + 1,
                                            program->n_ports - 1, outputs),
                        "run a graph", error);
}

static junco_status run(jn_npu *npu, jn_program *program, const jn_exchange *exchange,
                        junco_error *error)
{
    qnn *q = (qnn *)npu;
    buffer ports[MAX_PORTS] = {0};
    JN_TRY(get_ports(q, program, ports, error));
    exchange->fill(exchange->user, ports[0].values);
    /* The back end is first shown a shared buffer in a run, and may refuse it then. */
    if (npu->copies) {
        JN_TRY(execute(q, program, ports, error));
    } else if (execute(q, program, ports, NULL) != JUNCO_OK) {
        JN_TRY(stop_sharing(q, program, ports, error));
        JN_TRY(execute(q, program, ports, error));
    }
    for (size_t i = 1; i < program->n_ports; i++) {
        exchange->take(exchange->user, i - 1, ports[i].values);
    }
    return JUNCO_OK;
}

static void close_route(jn_npu *npu)
{
    qnn *q = (qnn *)npu;
    if (q) {
        free_buffers(q, q->buffers, q->n_buffers);
        q->runtime->api.ReleaseAllocator(q->shared);
        free(q);
    }
}

static junco_status open_route(jn_npu **out, const jn_device_options *options, bool is_named,
                               junco_error *error)
{
    static const jn_npu_table table = {compile, load, run, unload, close_route};
    (void)is_named;
    *out = NULL;
    JN_TRY(jn_qnn_find(options, error));
    char soc[JN_CHIP_NAME_BYTES];
    const bool has_name = jn_chip_name(options->soc, soc);
    const jn_chip *chip = jn_chip_find(soc);
    if (JN_QNN_IS_EMULATED && !has_name) {
        return jn_fail(
            error, JUNCO_ERR_UNSUPPORTED,
            "on x86 Qualcomm's libraries only emulate an NPU; name its chip, as in --soc SM8650");
    }
    if (JN_QNN_IS_EMULATED && !chip) {
        return jn_fail(
            error, JUNCO_ERR_UNSUPPORTED,
            "junco cannot emulate the chip \"%s\"; name an 8-series one, as in --soc SM8650", soc);
    }
    const jn_qnn_runtime *runtime = NULL;
    JN_TRY(jn_qnn_runtime_get(&runtime, options, error));
    qnn *q = calloc(1, sizeof *q);
    if (!q) {
        return jn_fail_memory(error, "the NPU");
    }
    q->npu = (jn_npu){&table, q->name, q->version, JN_QNN_IS_EMULATED, !runtime->shares_memory};
    q->runtime = runtime;
    q->target.is_sustained = options->is_sustained;
    if (chip) {
        snprintf(q->target.model, sizeof q->target.model, "%d", chip->qnn_model);
        snprintf(q->name, sizeof q->name, "Hexagon v%d (%s)%s", chip->hexagon, chip->soc,
                 JN_QNN_IS_EMULATED ? ", emulated" : "");
    } else {
        snprintf(q->name, sizeof q->name, "Hexagon (%s)", has_name ? soc : "unnamed chip");
    }
    /* Compiled code stays good under another release of ONNX Runtime or of the plugin. */
    snprintf(q->version, sizeof q->version, "%s, %s, form %d", chip ? chip->soc : soc,
             runtime->version, GRAPH_FORM);
    *out = &q->npu;
    return JUNCO_OK;
}

static uint64_t fingerprint(const jn_device_options *options)
{
    char soc[JN_CHIP_NAME_BYTES];
    (void)jn_chip_name(options->soc, soc);
    return jn_hash(jn_qnn_libraries_hash(options), soc, strlen(soc));
}

/* Fitted to the emulator's peaks, over every type and graphs of up to 32 million weights. Compiled
 * code holds the codes, and fp16 for the rest; the compiler has each weight unpacked as well. */
static jn_npu_costs costs(const jn_graph *graph)
{
    uint64_t code = 0;
    uint64_t unpacked = 0;
    uint64_t widths = graph->matrices[0].n_columns;
    for (size_t i = 0; i < graph->n_matrices; i++) {
        const jn_matrix *m = &graph->matrices[i];
        const jn_coding c = jn_coding_of(m->type);
        const uint64_t n = (uint64_t)jn_round_up(m->n_rows, 32) * m->n_columns;
        code += c.bits ? n * c.bits / 8 + n / c.group * (c.has_offsets ? 4 : 2) : 2 * n;
        unpacked += c.bits ? n * 5 / 2 : n * 8;
        widths += m->n_rows;
    }
    /* Room for the NPU's own activations. fixed_bytes has the buffers of chunks of up to 64. */
    const uint64_t activations = graph->n_tokens * widths * (graph->n_tokens > 64 ? 6 : 2);
    const uint64_t held = code + code / 32 + activations + 3 * MIB / 4;
    return (jn_npu_costs){held, held + code + 2 * MIB,
                          code * 11 / 2 + unpacked + activations + 36 * MIB};
}

/* On the emulator: 106 MiB for the libraries, 70 for scratch, and the buffers. */
const jn_npu_kind jn_qnn_kind = {open_route, fingerprint, costs, 208 * MIB};
