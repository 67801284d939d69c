/* The route through NNAPI, for phones whose NPU still has a driver for it. */
#include "backends/npu/channels.h"
#include "backends/npu/nnapi_model.h"
#include "backends/npu/npu.h"
#include "backends/npu/stamp.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/sizes.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "platform/library.h"
#include "platform/shared_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libneuralnetworks.so"
#define CONSTANTS_FILE "constants"

enum { TYPE_ACCELERATOR = 4, PREFER_FAST_ANSWER = 1, PREFER_SUSTAINED_SPEED = 2 };

/* Bytes that the driver maps. A zeroed struct holds none. */
typedef struct region {
    jn_shared_memory bytes;
    jn_nn_memory *memory;
} region;

typedef struct nnapi {
    jn_npu base;
    jn_nn_api api;
    const jn_nn_device *device;
    bool allows_fp16, is_sustained;
    region exchange; /* the input and outputs of whichever program runs */
    char name[128];
    char version[256];
} nnapi;

struct jn_program {
    region constants;
    jn_nn_graph graph;
    jn_nn_compilation *compilation;
    size_t n_tensors;
    size_t tensor_bytes[1 + JN_GRAPH_MATRICES]; /* the input, and then the outputs */
};

static void free_region(const nnapi *n, region *r)
{
    if (r->memory) {
        n->api.free_memory(r->memory);
    }
    jn_shared_memory_free(&r->bytes);
    r->memory = NULL;
}

static junco_status make_region(const nnapi *n, region *r, size_t size_bytes, junco_error *error)
{
    if (!jn_shared_memory_create(&r->bytes, size_bytes)) {
        return jn_fail_memory(error, "the buffers that are shared with NNAPI");
    }
    const int result =
        n->api.create_memory(size_bytes, r->bytes.protection, r->bytes.fd, 0, &r->memory);
    jn_shared_memory_close_fd(&r->bytes);
    return jn_nn_check(result, "map shared memory", error);
}

static void clear(const nnapi *n, jn_program *p)
{
    n->api.free_compilation(p->compilation);
    n->api.free_model(p->graph.model);
    free_region(n, &p->constants);
}

static junco_status read_constants(const region *r, const char *folder, junco_error *error)
{
    char path[JN_PATH_BYTES];
    jn_file file = {0};
    if (!jn_path_join(path, folder, CONSTANTS_FILE)) {
        return jn_fail(error, JUNCO_ERR_IO, "the cache's path is too long; use a shorter one");
    }
    JN_TRY(jn_file_open(&file, path, error));
    const junco_status status = jn_file_read(&file, 0, r->bytes.size_bytes, r->bytes.data, error);
    jn_file_close(&file);
    return status;
}

/* Takes the constants from `folder`, or if that is NULL from the graph's weights. */
static junco_status make_model(const nnapi *n, jn_program *p, const jn_graph *graph,
                               const char *folder, junco_error *error)
{
    region *constants = &p->constants;
    JN_TRY(make_region(n, constants, jn_nn_constants_bytes(graph), error));
    JN_TRY(folder ? read_constants(constants, folder, error)
                  : jn_nn_pack(graph, constants->bytes.data, error));
    return jn_nn_build(&p->graph, &n->api, graph, constants->bytes.data, constants->memory,
                       n->allows_fp16, error);
}

static junco_status ask(const nnapi *n, const jn_nn_device *device, const jn_program *p,
                        bool supported[JN_NN_MAX_OPERATIONS], junco_error *error)
{
    return jn_nn_check(n->api.get_supported(p->graph.model, &device, 1, supported),
                       "say which operations a device has", error);
}

static junco_status make_compilation(const nnapi *n, jn_program *p, const jn_graph *graph,
                                     const char *folder, junco_error *error)
{
    bool supported[JN_NN_MAX_OPERATIONS] = {0};
    JN_TRY(ask(n, n->device, p, supported, error));
    for (size_t i = 0; i < p->graph.n_operations; i++) {
        if (!supported[i]) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "%s does not take the operation %s%s",
                           n->name, p->graph.operations[i],
                           n->allows_fp16 ? "; use another device"
                                          : " in f32; allow fp16, or use another device");
        }
    }
    /* NNAPI adds the device and the preference to a token, but not the precision. */
    uint8_t token[32];
    memcpy(token, graph->digest, sizeof token);
    token[0] ^= n->allows_fp16 ? 0 : 1;
    const int32_t preference = n->is_sustained ? PREFER_SUSTAINED_SPEED : PREFER_FAST_ANSWER;
    int result = n->api.create_compilation(p->graph.model, &n->device, 1, &p->compilation);
    result = result ? result : n->api.set_preference(p->compilation, preference);
    result = result ? result : n->api.set_caching(p->compilation, folder, token);
    result = result ? result : n->api.finish_compilation(p->compilation);
    return jn_nn_check(result, "compile a graph", error);
}

/* The folder gets the rounded weights, and whatever the driver caches. */
static junco_status compile(jn_npu *npu, const jn_graph *graph, const char *folder,
                            junco_error *error)
{
    const nnapi *n = (nnapi *)npu;
    jn_program p = {0};
    junco_status status = make_model(n, &p, graph, NULL, error);
    if (status == JUNCO_OK) {
        status = make_compilation(n, &p, graph, folder, error);
    }
    if (status == JUNCO_OK) {
        status = jn_folder_write(folder, CONSTANTS_FILE, p.constants.bytes.data,
                                 p.constants.bytes.size_bytes, error);
    }
    clear(n, &p);
    return status;
}

static void unload(jn_npu *npu, jn_program *program)
{
    if (program) {
        clear((nnapi *)npu, program);
        free(program);
    }
}

static junco_status load(jn_npu *npu, const jn_graph *graph, const char *folder, jn_program **out,
                         junco_error *error)
{
    const nnapi *n = (nnapi *)npu;
    *out = NULL;
    jn_program *p = calloc(1, sizeof *p);
    if (!p) {
        return jn_fail_memory(error, "a program");
    }
    p->n_tensors = 1 + jn_graph_n_outputs(graph);
    for (size_t i = 0; i < p->n_tensors; i++) {
        const size_t width = i ? jn_graph_output_width(graph, i - 1) : graph->matrices[0].n_columns;
        p->tensor_bytes[i] = graph->n_tokens * width * sizeof(float);
    }
    junco_status status = make_model(n, p, graph, folder, error);
    if (status == JUNCO_OK) {
        status = make_compilation(n, p, graph, folder, error);
    }
    if (status != JUNCO_OK) {
        unload(npu, p);
        return status;
    }
    *out = p;
    return JUNCO_OK;
}

static int execute(const nnapi *n, const jn_program *p, const size_t *offsets)
{
    const jn_nn_memory *memory = n->exchange.memory;
    jn_nn_execution *e = NULL;
    int result = n->api.create_execution(p->compilation, &e);
    result = result ? result : n->api.set_input(e, 0, NULL, memory, 0, p->tensor_bytes[0]);
    for (size_t i = 1; i < p->n_tensors && result == 0; i++) {
        result = n->api.set_output(e, (int32_t)i - 1, NULL, memory, offsets[i], p->tensor_bytes[i]);
    }
    result = result ? result : n->api.compute(e);
    n->api.free_execution(e);
    return result;
}

static junco_status run(jn_npu *npu, jn_program *program, const jn_exchange *exchange,
                        junco_error *error)
{
    nnapi *n = (nnapi *)npu;
    size_t offsets[2 + JN_GRAPH_MATRICES] = {0};
    for (size_t i = 0; i < program->n_tensors; i++) {
        offsets[i + 1] = offsets[i] + jn_round_up(program->tensor_bytes[i], JN_NN_ALIGNMENT);
    }
    if (offsets[program->n_tensors] > n->exchange.bytes.size_bytes) {
        free_region(n, &n->exchange);
        JN_TRY(make_region(n, &n->exchange, offsets[program->n_tensors], error));
    }
    uint8_t *bytes = n->exchange.bytes.data;
    exchange->fill(exchange->user, (float *)bytes);
    JN_TRY(jn_nn_check(execute(n, program, offsets), "run a graph", error));
    for (size_t i = 1; i < program->n_tensors; i++) {
        exchange->take(exchange->user, i - 1, (const float *)(bytes + offsets[i]));
    }
    return JUNCO_OK;
}

static void close_route(jn_npu *npu)
{
    if (npu) {
        free_region((nnapi *)npu, &((nnapi *)npu)->exchange);
        free(npu);
    }
}

/* A phone may list several accelerators, some for integers only. This takes the one that has most
 * of the operations of `sample`. */
static junco_status choose_among(nnapi *n, const jn_program *sample, junco_error *error)
{
    char others[160] = "";
    size_t best = 0;
    uint32_t n_devices = 0;
    JN_TRY(jn_nn_check(n->api.get_device_count(&n_devices), "list its devices", error));
    for (uint32_t i = 0; i < n_devices; i++) {
        jn_nn_device *device = NULL;
        const char *name = NULL;
        const char *version = NULL;
        int32_t type = 0;
        if (n->api.get_device(i, &device) || n->api.get_name(device, &name) ||
            n->api.get_version(device, &version) || n->api.get_type(device, &type)) {
            continue;
        }
        if (type != TYPE_ACCELERATOR) {
            const size_t size = strlen(others);
            snprintf(others + size, sizeof others - size, "%s%s", size ? ", " : "", name);
            continue;
        }
        bool supported[JN_NN_MAX_OPERATIONS] = {0};
        size_t score = ask(n, device, sample, supported, NULL) == JUNCO_OK;
        for (size_t k = 0; k < sample->graph.n_operations; k++) {
            score += supported[k];
        }
        if (!n->device || score > best) {
            best = score;
            n->device = device;
            snprintf(n->name, sizeof n->name, "%.100s (NNAPI)", name);
            snprintf(n->version, sizeof n->version, "%.100s %.120s %s%s", name, version,
                     n->allows_fp16 ? "fp16" : "f32", n->is_sustained ? " sustained" : "");
        }
    }
    return n->device ? JUNCO_OK
                     : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                               "NNAPI lists no accelerator on this phone, only: %s; use another "
                               "device",
                               *others ? others : "nothing");
}

static junco_status choose_device(nnapi *n, junco_error *error)
{
    static const float row[64] = {1};
    const jn_matrix m = {
        .data = (const uint8_t *)row, .type = JN_F32, .n_rows = 64, .n_columns = 64};
    const jn_graph mlp = {.n_tokens = 8,
                          .matrices = {m, m, m},
                          .n_matrices = 3,
                          .curve = JN_GELU,
                          .gate_gain = 1,
                          .up_gain = 1};
    jn_program sample = {0};
    junco_status status = make_model(n, &sample, &mlp, NULL, error);
    if (status == JUNCO_OK) {
        status = choose_among(n, &sample, error);
    }
    clear(n, &sample);
    return status;
}

static junco_status open_route(jn_npu **out, const jn_device_options *options, bool is_named,
                               junco_error *error)
{
    static const jn_npu_table table = {compile, load, run, unload, close_route};
    static const char *const names[] = {LIBRARY, NULL};
    (void)is_named;
    *out = NULL;
    char path[JN_LIBRARY_PATH_BYTES];
    const bool is_given =
        jn_library_locate(options->library_folders, options->n_library_folders, names, path);
    jn_nn_api api;
    JN_TRY(jn_nn_load(&api, is_given ? path : LIBRARY, error));
    nnapi *n = malloc(sizeof *n);
    if (!n) {
        return jn_fail_memory(error, "NNAPI");
    }
    *n = (nnapi){.base = {.table = &table, .name = n->name, .version = n->version},
                 .api = api,
                 .allows_fp16 = options->allows_fp16,
                 .is_sustained = options->is_sustained};
    const junco_status status = choose_device(n, error);
    if (status != JUNCO_OK) {
        close_route(&n->base);
        return status;
    }
    *out = &n->base;
    return JUNCO_OK;
}

static uint64_t fingerprint(const jn_device_options *options)
{
    static const char *const android[] = {"/apex/com.android.neuralnetworks/lib64",
                                          "/vendor/etc/vintf/manifest"};
    const uint8_t settings[] = {options->allows_fp16, options->is_sustained};
    return jn_hash(jn_stamp_files(options->library_folders, options->n_library_folders, LIBRARY) +
                       jn_stamp_files(android, JN_COUNT(android), "neuralnetworks"),
                   settings, sizeof settings);
}

/* Estimates: no driver has been measured. A program holds the int8 weights, and its driver is taken
 * to hold them again in fp16, with its inner values, and to pass through f32 twice to compile. One
 * that caches nothing compiles in load() too. */
static jn_npu_costs costs(const jn_graph *graph)
{
    const jn_graph_sizes sizes = jn_graph_sizes_of(graph);
    const uint64_t held = jn_nn_constants_bytes(graph) + 2 * sizes.n_weights +
                          4 * sizes.n_rows * graph->n_tokens + (64 << 10);
    const uint64_t peak = held + 8 * sizes.n_weights;
    return (jn_npu_costs){held, peak, peak};
}

const jn_npu_kind jn_nnapi_kind = {open_route, fingerprint, costs, 32 << 20};
