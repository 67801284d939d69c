/* The route through LiteRT: to any maker's NPU or, for trying it off a phone, to its CPU code. */
#include "backends/npu/channels.h"
#include "backends/npu/chips.h"
#include "backends/npu/litert_plugin.h"
#include "backends/npu/stamp.h"
#include "backends/npu/tflite.h"
#include "base/error.h"
#include "base/hash.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "platform/library.h"
#include "platform/thread.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libLiteRt.so"

#ifdef __ANDROID__
enum { MAY_EMULATE = false };
#else
enum { MAY_EMULATE = true };
#endif

enum { FLOAT32 = 1, FOR_READING = 0, FOR_WRITING = 1, MAX_PORTS = 1 + JN_GRAPH_MATRICES };

/* Port 0 is a program's input, and the rest are its outputs. */
typedef struct port_buffer {
    size_t port, n_tokens, width, size_bytes;
    jn_lrt_buffer *buffer;
} port_buffer;

typedef struct litert {
    jn_npu base;
    jn_lrt_api api;
    jn_lrt_environment *environment;
    bool owns_environment, is_sustained;
    jn_lock *lock; /* LiteRT does not say that two threads may be in a dispatch library */
    port_buffer *buffers;
    size_t n_buffers, capacity;
    char plugin_folder[JN_PATH_BYTES];
    char name[128];
    char version[192];
} litert;

struct jn_program {
    jn_mapping file;
    jn_lrt_graph graph;
    size_t n_ports;
    jn_lrt_buffer *ports[MAX_PORTS];
};

static junco_status compile(jn_npu *npu, const jn_graph *graph, const char *folder,
                            junco_error *error)
{
    const litert *l = (litert *)npu;
    if (!npu->is_emulated) {
        return jn_lrt_apply_plugin(&l->api, l->plugin_folder, l->is_sustained, graph, folder,
                                   error);
    }
    jn_bytes file = {0};
    junco_status status = jn_write_tflite_for_cpu(&file, graph, error);
    if (status == JUNCO_OK) {
        status = jn_folder_write(folder, JN_LRT_GRAPH_FILE, file.items, file.count, error);
    }
    free(file.items);
    return status;
}

/* Finds or makes a buffer of the kind that the program's back end asks for. */
static junco_status connect_port(litert *l, jn_program *p, port_buffer b, junco_error *error)
{
    jn_lrt_needs *needs = NULL;
    int n_strides = 0;
    const uint32_t *strides = NULL;
    int result = b.port ? l->api.get_output_needs(p->graph.compiled, 0, b.port - 1, &needs)
                        : l->api.get_input_needs(p->graph.compiled, 0, 0, &needs);
    result = result ? result : l->api.get_size(needs, &b.size_bytes);
    result = result ? result : l->api.get_strides(needs, &n_strides, &strides);
    JN_TRY(jn_lrt_check(result, "say what buffers a graph needs", error));
    const size_t dense_bytes = b.n_tokens * b.width * sizeof(float);
    if (b.size_bytes < dense_bytes || (n_strides > 1 && b.size_bytes != dense_bytes)) {
        return jn_fail(
            error, JUNCO_ERR_UNSUPPORTED,
            "%s wants %zu rows of %zu floats laid out in %zu bytes, and junco only packs "
            "them; use another device",
            l->name, b.n_tokens, b.width, b.size_bytes);
    }
    for (size_t i = 0; i < l->n_buffers; i++) {
        if (memcmp(&l->buffers[i], &b, offsetof(port_buffer, buffer)) == 0) {
            p->ports[b.port] = l->buffers[i].buffer;
            return JUNCO_OK;
        }
    }
    port_buffer *buffers = jn_grow(l->buffers, &l->capacity, l->n_buffers + 1, sizeof *buffers);
    if (!buffers) {
        return jn_fail_memory(error, "a list of buffers");
    }
    l->buffers = buffers;
    const jn_lrt_tensor_type type = {FLOAT32, 3, {1, (int32_t)b.n_tokens, (int32_t)b.width}, {0}};
    JN_TRY(jn_lrt_check(l->api.create_buffer(l->environment, &type, needs, &b.buffer),
                        "make a buffer", error));
    l->buffers[l->n_buffers++] = b;
    p->ports[b.port] = b.buffer;
    return JUNCO_OK;
}

static junco_status start_program(litert *l, jn_program *p, const jn_graph *graph, size_t size,
                                  junco_error *error)
{
    JN_TRY(jn_lrt_check(l->api.create_model(l->environment, p->file.data, size, &p->graph.model),
                        "read a compiled graph", error));
    JN_TRY(
        jn_lrt_check(jn_lrt_compile(&l->api, l->environment, &p->graph,
                                    l->base.is_emulated ? JN_LRT_CPU : JN_LRT_NPU, l->is_sustained),
                     "load a compiled graph", error));
    p->n_ports = 1 + jn_graph_n_outputs(graph);
    for (size_t i = 0; i < p->n_ports; i++) {
        const size_t width = i ? jn_graph_output_width(graph, i - 1) : graph->matrices[0].n_columns;
        JN_TRY(connect_port(l, p, (port_buffer){i, graph->n_tokens, width, 0, NULL}, error));
    }
    jn_file_drop(&p->file, p->file.data, size); /* an NPU has its own copy by now */
    return JUNCO_OK;
}

static void unload(jn_npu *npu, jn_program *program)
{
    litert *l = (litert *)npu;
    if (program) {
        jn_lock_acquire(l->lock);
        jn_lrt_clear(&l->api, &program->graph);
        jn_lock_release(l->lock);
        jn_file_unmap(&program->file);
        free(program);
    }
}

static junco_status load(jn_npu *npu, const jn_graph *graph, const char *folder, jn_program **out,
                         junco_error *error)
{
    litert *l = (litert *)npu;
    char path[JN_PATH_BYTES];
    jn_file file = {0};
    *out = NULL;
    if (!jn_path_join(path, folder, JN_LRT_GRAPH_FILE)) {
        return jn_fail(error, JUNCO_ERR_IO, "the cache's path is too long; use a shorter one");
    }
    JN_TRY(jn_file_open(&file, path, error));
    const size_t size = (size_t)file.size_bytes;
    jn_program *p = calloc(1, sizeof *p);
    junco_status status =
        p ? jn_file_map(&file, 0, size, &p->file, error) : jn_fail_memory(error, "a program");
    jn_file_close(&file);
    if (status == JUNCO_OK) {
        jn_lock_acquire(l->lock);
        status = start_program(l, p, graph, size, error);
        jn_lock_release(l->lock);
    }
    if (status != JUNCO_OK) {
        unload(npu, p);
        return status;
    }
    *out = p;
    return JUNCO_OK;
}

static int visit_port(const litert *l, const jn_program *p, size_t port, const jn_exchange *e)
{
    void *values = NULL;
    const int result = l->api.lock(p->ports[port], &values, port ? FOR_READING : FOR_WRITING);
    if (result != 0) {
        return result;
    }
    if (port) {
        e->take(e->user, port - 1, values);
    } else {
        e->fill(e->user, values);
    }
    return l->api.unlock(p->ports[port]);
}

/* A dispatch library that could not start shows only here, and not in loading. */
static junco_status run(jn_npu *npu, jn_program *program, const jn_exchange *exchange,
                        junco_error *error)
{
    const litert *l = (litert *)npu;
    jn_lrt_buffer **ports = program->ports;
    int result = visit_port(l, program, 0, exchange);
    if (result == 0) {
        jn_lock_acquire(l->lock);
        result = l->api.run(program->graph.compiled, 0, 1, ports, program->n_ports - 1, ports + 1);
        jn_lock_release(l->lock);
    }
    for (size_t i = 1; i < program->n_ports && result == 0; i++) {
        result = visit_port(l, program, i, exchange);
    }
    return jn_lrt_check(result, "run a graph", error);
}

static void close_route(jn_npu *npu)
{
    litert *l = (litert *)npu;
    if (!l) {
        return;
    }
    for (size_t i = 0; i < l->n_buffers; i++) {
        l->api.destroy_buffer(l->buffers[i].buffer);
    }
    if (l->owns_environment) {
        l->api.destroy_environment(l->environment);
    }
    jn_lock_destroy(l->lock);
    free(l->buffers);
    free(l);
}

/* LiteRT starts a dispatch library once in a process, and ties it to the environment of that time.
 * So the first environment for an NPU is kept for good, and serves every later route. */
static junco_status join_npu(litert *l, const char *dispatch_folder, junco_error *error)
{
    typedef struct shared {
        jn_lrt_api api;
        jn_lrt_environment *environment;
    } shared;
    static _Atomic(shared *) kept;
    shared *first = atomic_load(&kept);
    if (!first) {
        shared *made = malloc(sizeof *made);
        if (!made) {
            return jn_fail_memory(error, "LiteRT");
        }
        made->api = l->api;
        const junco_status status = jn_lrt_make_environment(
            &l->api, JN_LRT_NPU, (jn_lrt_places){.dispatch = dispatch_folder}, &made->environment,
            error);
        if (status != JUNCO_OK) {
            free(made);
            return status;
        }
        if (atomic_compare_exchange_strong(&kept, &first, made)) {
            first = made;
        } else {
            l->api.destroy_environment(made->environment);
            free(made);
        }
    }
    l->api = first->api;
    l->environment = first->environment;
    return JUNCO_OK;
}

/* Qualcomm's code depends on its QNN libraries too. */
static uint64_t fingerprint(const jn_device_options *options)
{
    char soc[JN_CHIP_NAME_BYTES];
    (void)jn_chip_name(options->soc, soc);
    return jn_hash(JN_HASH_START, soc, strlen(soc)) +
           jn_stamp_files(options->library_folders, options->n_library_folders, "LiteRt") +
           jn_stamp_files(options->library_folders, options->n_library_folders, "Qnn");
}

static junco_status check_options(const jn_device_options *options, junco_error *error)
{
    char wanted[JN_CHIP_NAME_BYTES];
    char own[JN_CHIP_NAME_BYTES];
    (void)jn_chip_name(options->soc, wanted);
    (void)jn_chip_name(NULL, own);
    if (strcmp(wanted, own) != 0) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "LiteRT compiles only for the chip that it runs on, not for %s; leave out "
                       "the chip's name, or use qnn",
                       wanted);
    }
    if (!options->allows_fp16) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "LiteRT's NPUs compute in fp16; allow that, or use another device");
    }
    return JUNCO_OK;
}

static junco_status start(litert *l, const jn_device_options *options, bool is_named,
                          junco_error *error)
{
    /* A try without both of the maker's libraries can end the process. */
    jn_lrt_maker maker = {0};
    junco_error why_not;
    l->base.is_emulated = jn_lrt_find_maker(&maker, options, &why_not) != JUNCO_OK;
    if (l->base.is_emulated && !(MAY_EMULATE && is_named && !*maker.name)) {
        return jn_fail(error, why_not.status, "%s", why_not.message);
    }
    JN_TRY(l->base.is_emulated ? JUNCO_OK : check_options(options, error));
    char path[JN_LIBRARY_PATH_BYTES];
    const bool is_given = jn_library_locate(options->library_folders, options->n_library_folders,
                                            (const char *[]){LIBRARY, NULL}, path);
    JN_TRY(jn_lrt_load(&l->api, is_given ? path : LIBRARY, error));
    snprintf(l->version, sizeof l->version, "LiteRT %s %016llx",
             l->base.is_emulated ? "CPU" : maker.name, (unsigned long long)fingerprint(options));
    if (l->base.is_emulated) {
        snprintf(l->name, sizeof l->name, "LiteRT's CPU back end, emulating an NPU");
        JN_TRY(jn_lrt_make_environment(&l->api, JN_LRT_CPU, (jn_lrt_places){0}, &l->environment,
                                       error));
        l->owns_environment = true;
        return JUNCO_OK;
    }
    snprintf(l->name, sizeof l->name, "%s NPU (LiteRT)", maker.name);
    snprintf(l->plugin_folder, sizeof l->plugin_folder, "%s", maker.plugin_folder);
    return join_npu(l, maker.dispatch_folder, error);
}

static junco_status open_route(jn_npu **out, const jn_device_options *options, bool is_named,
                               junco_error *error)
{
    static const jn_npu_table table = {compile, load, run, unload, close_route};
    *out = NULL;
    litert *l = calloc(1, sizeof *l);
    if (!l) {
        return jn_fail_memory(error, "LiteRT");
    }
    l->base = (jn_npu){.table = &table, .name = l->name, .version = l->version};
    l->is_sustained = options->is_sustained;
    l->lock = jn_lock_create();
    const junco_status status =
        l->lock ? start(l, options, is_named, error) : jn_fail_memory(error, "LiteRT");
    if (status != JUNCO_OK) {
        close_route(&l->base);
        return status;
    }
    *out = &l->base;
    return JUNCO_OK;
}

/* Measured on x86. The CPU back end holds the int8 weights and their floats. Qualcomm's code is
 * 1.01 to 1.03 bytes a weight; its compiler keeps 95 MB, and peaks at 7 to 14 bytes a weight more.
 * That an NPU holds up to twice its code is an estimate. */
static jn_npu_costs costs(const jn_graph *graph)
{
    const jn_graph_sizes sizes = jn_graph_sizes_of(graph);
    const uint64_t n_values = (sizes.n_rows + graph->matrices[0].n_columns) * graph->n_tokens;
    const uint64_t held =
        (MAY_EMULATE ? 5 : 2) * sizes.n_weights + 32 * sizes.n_rows + 8 * n_values + (1 << 20);
    return (jn_npu_costs){held, held + 2 * sizes.n_weights,
                          10 * sizes.n_weights + 32 * n_values + (32 << 20)};
}

const jn_npu_kind jn_litert_kind = {open_route, fingerprint, costs, 160 << 20};
