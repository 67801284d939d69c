/* run_qnn SOC N_ENGINES N_COPIES [LIBRARY_FOLDER...] < GRAPHS
 *
 * Writes, compiles, loads and runs graphs on the qnn route. A SOC of "-" names none. Each line is
 *
 *     FOLDER N_TOKENS CURVE GATE_GAIN UP_GAIN N_MATRICES (TYPE N_ROWS N_COLUMNS HAS_BIAS)...
 *
 * FOLDER has the input in "x", the matrices in "w0"... and biases in "b0"... It gets "model.onnx",
 * and from each engine E a folder "compiled-E", unless it has that, and the outputs "y0-E"... Every
 * engine has a thread, and keeps N_COPIES programs of every graph to the end. stdout gets lines of
 * JSON: the route, and then each graph's memory. If FOLDER has a "foreign.onnx", that is compiled
 * in the graph's place. */
#include "backends/npu/npu.h"
#include "backends/npu/qnn_runtime.h"
#include "platform/folder.h"
#include "platform/memory.h"
#include "platform/thread.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_GRAPHS = 64, MAX_ENGINES = 4, MAX_COPIES = 64 };

typedef struct job {
    char folder[512];
    jn_graph graph;
    jn_bytes x;
} job;

typedef struct engine {
    size_t index;
    jn_npu *npu;
    const job *job;
    jn_program *programs[MAX_GRAPHS * MAX_COPIES];
    size_t n_programs;
    junco_error error;
} engine;

static job jobs[MAX_GRAPHS];
static size_t n_jobs, n_copies;
static jn_device_options options;
static jn_bytes files[MAX_GRAPHS * 2 * JN_GRAPH_MATRICES];
static size_t n_files;

static void need(junco_status status, const junco_error *error)
{
    if (status != JUNCO_OK) {
        fprintf(stderr, "%d: %s\n", (int)status, error->message);
        exit(1);
    }
}

static const void *read_part(const job *j, char letter, size_t index)
{
    junco_error error;
    const char name[] = {letter, (char)('0' + index), '\0'};
    need(jn_folder_read(j->folder, name, &files[n_files], &error), &error);
    return files[n_files++].items;
}

static void read_job(job *j, char *line)
{
    char *at = line + strcspn(line, " ");
    snprintf(j->folder, sizeof j->folder, "%.*s", (int)(at - line), line);
    jn_graph *g = &j->graph;
    g->n_tokens = strtoul(at, &at, 10);
    g->curve = (jn_curve)strtoul(at, &at, 10);
    g->gate_gain = strtof(at, &at);
    g->up_gain = strtof(at, &at);
    g->n_matrices = strtoul(at, &at, 10);
    for (size_t i = 0; i < g->n_matrices; i++) {
        jn_matrix *m = &g->matrices[i];
        m->type = (jn_type)strtoul(at, &at, 10);
        m->n_rows = strtoul(at, &at, 10);
        m->n_columns = strtoul(at, &at, 10);
        const jn_type_info *type = jn_type_find(m->type);
        m->row_bytes = m->n_columns / type->block_values * type->block_bytes;
        m->data = read_part(j, 'w', i);
        m->bias = strtoul(at, &at, 10) ? read_part(j, 'b', i) : NULL;
    }
    junco_error error;
    jn_bytes onnx = {0};
    need(jn_folder_read(j->folder, "x", &j->x, &error), &error);
    need(jn_write_onnx(&onnx, g, &error), &error);
    need(jn_folder_write(j->folder, "model.onnx", onnx.items, onnx.count, &error), &error);
    free(onnx.items);
}

static void fill(void *user, float *input)
{
    const engine *e = user;
    memcpy(input, e->job->x.items, e->job->x.count);
}

static void take(void *user, size_t output, const float *values)
{
    engine *e = user;
    const jn_graph *g = &e->job->graph;
    char name[48];
    snprintf(name, sizeof name, "y%zu-%zu", output, e->index);
    const size_t size = g->n_tokens * jn_graph_output_width(g, output) * sizeof *values;
    need(jn_folder_write(e->job->folder, name, values, size, &e->error), &e->error);
}

static junco_memory_usage usage(void)
{
    junco_memory_usage now;
    junco_error error;
    need(jn_memory_read(&now, &error), &error);
    return now;
}

/* Gives the resident bytes, from which the kernel's peak then starts anew. */
static int64_t restart_peak(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (file) {
        fputs("5", file);
        (void)fclose(file);
    }
    return (int64_t)usage().rss_bytes;
}

static void compile(engine *e, const char *folder)
{
    jn_bytes foreign = {0};
    char path[JN_PATH_BYTES];
    if (jn_folder_read(e->job->folder, "foreign.onnx", &foreign, NULL) == JUNCO_OK &&
        jn_path_join(path, folder, "graph.onnx")) {
        need(jn_qnn_compile(&(jn_qnn_target){"57", false}, &foreign, path, &e->error), &e->error);
    } else {
        need(e->npu->table->compile(e->npu, &e->job->graph, folder, &e->error), &e->error);
    }
    free(foreign.items);
}

static void do_job(engine *e)
{
    const jn_npu_table *table = e->npu->table;
    const jn_graph *g = &e->job->graph;
    char folder[JN_PATH_BYTES];
    snprintf(folder, sizeof folder, "%s/compiled-%zu", e->job->folder, e->index);
    const int64_t start = restart_peak();
    if (mkdir(folder, 0777) == 0) {
        compile(e, folder);
    }
    const int64_t compiling = (int64_t)usage().peak_rss_bytes - start;
    const int64_t compiled = restart_peak();
    int64_t loading = 0;
    for (size_t i = 0; i < n_copies; i++) {
        jn_program **program = &e->programs[e->n_programs++];
        const int64_t before = restart_peak();
        need(table->load(e->npu, g, folder, program, &e->error), &e->error);
        loading = (int64_t)usage().peak_rss_bytes - before;
        need(table->run(e->npu, *program, &(jn_exchange){fill, take, e}, &e->error), &e->error);
    }
    const junco_memory_usage end = usage();
    const jn_npu_costs costs = jn_qnn_kind.costs(g);
    printf("{\"start\": %" PRId64 ", \"compiling\": %" PRId64 ", \"compiled\": %" PRId64
           ", \"loading\": %" PRId64 ", \"running\": %" PRIu64 ", \"end\": %" PRIu64
           ", \"copies\": %d, \"costs\": [%" PRIu64 ", %" PRIu64 ", %" PRIu64 "]}\n",
           start, compiling, compiled, loading, end.peak_rss_bytes, end.rss_bytes, e->npu->copies,
           costs.held_bytes, costs.loading_bytes, costs.compiling_bytes);
}

static void work(void *user)
{
    engine *e = user;
    const int64_t start = restart_peak();
    need(jn_qnn_kind.open(&e->npu, &options, true, &e->error), &e->error);
    printf("{\"name\": \"%s\", \"version\": \"%s\", \"is_emulated\": %d, \"start\": %" PRId64
           ", \"fixed\": %" PRIu64 ", \"fingerprint\": %" PRIu64 "}\n",
           e->npu->name, e->npu->version, e->npu->is_emulated, start, jn_qnn_kind.fixed_bytes,
           jn_qnn_kind.fingerprint(&options));
    for (size_t i = 0; i < n_jobs; i++) {
        e->job = &jobs[(i + e->index) % n_jobs];
        do_job(e);
    }
    for (size_t i = 0; i < e->n_programs; i++) {
        e->npu->table->unload(e->npu, e->programs[i]);
    }
    e->npu->table->close(e->npu);
}

int main(int argc, char **argv)
{
    const size_t n_engines = argc > 3 ? strtoul(argv[2], NULL, 10) : 0;
    n_copies = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
    if (argc < 4 || n_engines > MAX_ENGINES || n_copies > MAX_COPIES) {
        fputs("usage: run_qnn SOC N_ENGINES N_COPIES [LIBRARY_FOLDER...] < GRAPHS\n", stderr);
        return 2;
    }
    options = (jn_device_options){.library_folders = (const char *const *)argv + 4,
                                  .n_library_folders = (size_t)argc - 4,
                                  .soc = strcmp(argv[1], "-") == 0 ? NULL : argv[1]};
    mallopt(M_MMAP_THRESHOLD, 128 << 10); /* as the command does under a budget */
    char line[1024];
    while (n_jobs < MAX_GRAPHS && fgets(line, sizeof line, stdin)) {
        read_job(&jobs[n_jobs++], line);
    }
    jn_memory_trim();
    static engine engines[MAX_ENGINES];
    jn_thread *threads[MAX_ENGINES];
    for (size_t i = 0; i < n_engines; i++) {
        engines[i].index = i;
        threads[i] = jn_thread_create(work, &engines[i]);
    }
    for (size_t i = 0; i < n_engines; i++) {
        jn_thread_join(threads[i]);
    }
    return 0;
}
