/* Puts a random graph through the LiteRT route, for test_litert.py.
 *
 *     run_litert ACTION FOLDER CURVE TYPE TOKENS WIDTH ROWS,... GATE_GAIN UP_GAIN
 * [LIBRARY_FOLDER...]
 *
 * "write" leaves graph.tflite, the input x as f32, and each expected output y0... as f64 in FOLDER.
 * "named" and "any" open the route in that way, run the graph, leave its outputs z0... as f32, and
 * print JSON with the error, and with each kind of memory as [measured, estimated]. "compile" opens
 * it as "any" does, and only compiles, into FOLDER. $SOC and $NO_FP16 set options. A refusal is
 * printed, and gives exit status 3. */
#include "base/error.h"
#include "npu/samples.h"
#include "platform/folder.h"
#include "platform/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N_PROGRAMS = 3 };

static junco_error error;

static sample_shape parse_shape(char **words)
{
    sample_shape shape = {.curve = strcmp(words[0], "silu") == 0   ? JN_SILU
                                   : strcmp(words[0], "gelu") == 0 ? JN_GELU
                                                                   : JN_LINEAR,
                          .type = (jn_type)strtoul(words[1], NULL, 10),
                          .n_tokens = strtoul(words[2], NULL, 10),
                          .width = strtoul(words[3], NULL, 10),
                          .gate_gain = strtof(words[5], NULL),
                          .up_gain = strtof(words[6], NULL)};
    char *at = words[4];
    for (size_t i = 0; i < JN_GRAPH_MATRICES && *at; i++, at += *at == ',') {
        shape.rows[i] = strtoul(at, &at, 10);
    }
    return shape;
}

static junco_status write_files(const sample *s, const char *folder)
{
    const jn_graph *g = &s->graph;
    jn_bytes file = {0};
    const size_t skipped = jn_bytes_append(&file, "odd", 3) ? 3 : 0; /* the writer appends */
    junco_status status = jn_write_tflite(&file, g, &error);
    if (status == JUNCO_OK) {
        status = jn_folder_write(folder, "graph.tflite", file.items + skipped, file.count - skipped,
                                 &error);
    }
    free(file.items);
    for (size_t i = 0; i < jn_graph_n_outputs(g) && status == JUNCO_OK; i++) {
        double *y = sample_expected(s, i);
        status = jn_folder_write(folder, (char[]){'y', (char)('0' + i), 0}, y,
                                 sample_output_count(s, i) * sizeof *y, &error);
        free(y);
    }
    JN_TRY(status);
    return jn_folder_write(folder, "x", s->input,
                           g->n_tokens * g->matrices[0].n_columns * sizeof(float), &error);
}

static junco_memory_usage memory(void)
{
    junco_memory_usage usage;
    jn_memory_trim();
    if (jn_memory_read(&usage, NULL) != JUNCO_OK) {
        abort();
    }
    return usage;
}

/* The first program brings the fixed costs, so the others show what one holds. */
static junco_status run_programs(sample *s, jn_npu *npu, const char *folder, uint64_t start_bytes)
{
    jn_program *programs[N_PROGRAMS] = {0};
    uint64_t bytes[N_PROGRAMS] = {0};
    junco_status status = JUNCO_OK;
    for (size_t i = 0; i < N_PROGRAMS && status == JUNCO_OK; i++) {
        status = sample_load(s, npu, &programs[i], &error);
        for (size_t k = 0; k <= i && status == JUNCO_OK; k++) {
            status = sample_run(s, npu, programs[i - k], &error);
        }
        bytes[i] = memory().rss_bytes;
    }
    for (size_t i = 0; i < jn_graph_n_outputs(&s->graph) && status == JUNCO_OK; i++) {
        status = jn_folder_write(folder, (char[]){'z', (char)('0' + i), 0}, s->outputs[i],
                                 sample_output_count(s, i) * sizeof(float), &error);
    }
    if (status == JUNCO_OK) {
        const jn_npu_costs costs = jn_litert_kind.costs(&s->graph);
        const double held = ((double)bytes[N_PROGRAMS - 1] - (double)bytes[0]) / (N_PROGRAMS - 1);
        printf("{\"name\": \"%s\", \"is_emulated\": %d, \"held\": [%.0f, %.0f], "
               "\"fixed\": [%.0f, %.0f], \"error\": %g}\n",
               npu->name, npu->is_emulated, held, (double)costs.held_bytes,
               (double)(bytes[0] - start_bytes) - held, (double)jn_litert_kind.fixed_bytes,
               sample_error(s));
    }
    for (size_t i = 0; i < N_PROGRAMS; i++) {
        npu->table->unload(npu, programs[i]);
    }
    return status;
}

static junco_status compile_only(const sample *s, jn_npu *npu, const char *folder,
                                 uint64_t start_bytes)
{
    JN_TRY(npu->table->compile(npu, &s->graph, folder, &error));
    const junco_memory_usage after = memory();
    printf("{\"name\": \"%s\", \"compiling\": [%.0f, %.0f], \"fixed\": [%.0f, %.0f]}\n", npu->name,
           (double)(after.peak_rss_bytes - after.rss_bytes),
           (double)jn_litert_kind.costs(&s->graph).compiling_bytes,
           (double)(after.rss_bytes - start_bytes), (double)jn_litert_kind.fixed_bytes);
    return JUNCO_OK;
}

static junco_status use_route(sample *s, const char *action, const char *folder,
                              const jn_device_options *options)
{
    const uint64_t start_bytes = memory().rss_bytes;
    jn_npu *npu = NULL;
    for (int i = 0; i < 2; i++) { /* a route must survive being opened again */
        if (npu) {
            npu->table->close(npu);
        }
        JN_TRY(jn_litert_kind.open(&npu, options, strcmp(action, "named") == 0, &error));
    }
    const junco_status status = strcmp(action, "compile") == 0
                                    ? compile_only(s, npu, folder, start_bytes)
                                    : run_programs(s, npu, folder, start_bytes);
    npu->table->close(npu);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 10) {
        fprintf(stderr, "usage: see the top of run_litert.c\n");
        return 2;
    }
    sample s = sample_create(parse_shape(argv + 3));
    const jn_device_options options = {(const char *const *)argv + 10, (size_t)argc - 10,
                                       .allows_fp16 = !getenv("NO_FP16"), .soc = getenv("SOC")};
    const junco_status status = strcmp(argv[1], "write") == 0
                                    ? write_files(&s, argv[2])
                                    : use_route(&s, argv[1], argv[2], &options);
    sample_free(&s);
    if (status != JUNCO_OK) {
        printf("%s\n", error.message);
    }
    return status == JUNCO_OK ? 0 : 3;
}
