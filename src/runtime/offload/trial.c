/* A graph earns its place as any device does: on seeded inputs, beside the CPU. */
#include "runtime/offload/state.h"

#include "base/error.h"
#include "base/hash.h"
#include "platform/clock.h"

#include <math.h>

typedef struct bench {
    jn_rows x, hidden;
    jn_rows outs[2][JN_GRAPH_MATRICES]; /* the CPU's, and the NPU's */
    size_t n_floats;
} bench;

static jn_rows take_rows(bench *b, float *memory, size_t n_tokens, size_t width)
{
    const jn_rows rows = {memory ? memory + b->n_floats : NULL, jn_padded_stride(width)};
    b->n_floats += n_tokens * rows.stride;
    return rows;
}

/* Without memory it only measures. */
static bench lay_out(const jn_graph *graph, float *memory)
{
    bench b = {0};
    const size_t n = graph->n_tokens;
    b.x = take_rows(&b, memory, n, graph->matrices->n_columns);
    b.hidden = take_rows(&b, memory, n, jn_graph_is_mlp(graph) ? graph->matrices->n_rows : 0);
    for (size_t i = 0; i < 2 * jn_graph_n_outputs(graph); i++) {
        b.outs[i % 2][i / 2] = take_rows(&b, memory, n, jn_graph_output_width(graph, i / 2));
    }
    return b;
}

uint64_t jn_trial_bytes(const jn_piece *piece)
{
    return 2 * lay_out(&piece->shape, NULL).n_floats * sizeof(float); /* the CPU's scratch too */
}

static double run_on_cpu(const jn_cpu *cpu, const bench *b, const jn_graph *graph, jn_norm norm)
{
    const double start = jn_clock_seconds();
    const jn_matrix *m = graph->matrices;
    jn_op_input input = {b->x, graph->n_tokens, norm, false};
    jn_op_product products[JN_GRAPH_MATRICES];
    if (jn_graph_is_mlp(graph)) {
        const jn_op_product gated = {
            .weights = m, .times = m + JN_GRAPH_UP, .curve = graph->curve, .out = b->hidden};
        jn_cpu_project(cpu, input, &gated, 1);
        input = (jn_op_input){.x = b->hidden, .n_tokens = graph->n_tokens};
        m += JN_GRAPH_DOWN;
    }
    for (size_t i = 0; i < jn_graph_n_outputs(graph); i++) {
        products[i] = (jn_op_product){.weights = m + i, .out = b->outs[0][i]};
    }
    jn_cpu_project(cpu, input, products, jn_graph_n_outputs(graph));
    return jn_clock_seconds() - start;
}

static junco_status run_on_npu(jn_offloader *o, jn_device_id id, const bench *b,
                               const jn_piece *piece, double *seconds, junco_error *error)
{
    jn_usage usage = {0};
    jn_piece alone = *piece;
    jn_job job = {.chunk.end = o->n_tokens,
                  .id = id,
                  .npu = o->gateways[id].npu,
                  .usage = &usage,
                  .x = b->x,
                  .norm = piece->task->norm,
                  .pieces = &alone,
                  .n_pieces = 1};
    for (size_t i = 0; i < JN_GRAPH_MATRICES; i++) {
        alone.which[i] = i;
        alone.firsts[i] = 0;
        job.outlets[i].out = b->outs[1][i];
    }
    junco_error cause;
    const double start = jn_clock_seconds();
    jn_queue_add(o->queue, &job);
    const bool has_failed = jn_queue_wait(o->queue, NULL, &cause) != JN_ON_CPU;
    *seconds = jn_clock_seconds() - start;
    return has_failed
               ? jn_fail(error, JUNCO_ERR_PLACEMENT, "it failed on a probe: %s", cause.message)
               : JUNCO_OK;
}

/* The largest of the outputs' errors, each over that output's size. */
static double difference(const bench *b, const jn_graph *graph)
{
    double worst = 0;
    for (size_t i = 0; i < jn_graph_n_outputs(graph); i++) {
        const float *expected = b->outs[0][i].data;
        const float *found = b->outs[1][i].data;
        double errors = 0;
        double sizes = 0;
        for (size_t at = 0; at < graph->n_tokens * b->outs[0][i].stride; at++) {
            errors += ((double)found[at] - expected[at]) * ((double)found[at] - expected[at]);
            sizes += (double)expected[at] * expected[at];
        }
        worst = errors == 0 ? worst : fmax(worst, sqrt(errors / sizes));
    }
    return worst;
}

static bool is_new_kind(jn_share *share, const jn_graph *graph)
{
    uint64_t kind = JN_HASH_START;
    for (const jn_matrix *m = graph->matrices; m < graph->matrices + graph->n_matrices; m++) {
        kind = jn_hash(kind, &m->type, sizeof m->type);
        kind = jn_hash(kind, &m->n_columns, sizeof m->n_columns);
    }
    bool is_new = share->n_tried_kinds < JN_TRIED_KINDS;
    for (size_t i = 0; i < share->n_tried_kinds; i++) {
        is_new = is_new && share->tried_kinds[i] != kind;
    }
    if (is_new) {
        share->tried_kinds[share->n_tried_kinds++] = kind;
    }
    return is_new;
}

/* Each runs twice, since a first run is slow, unless the NPU's time means nothing anyway. */
junco_status jn_share_try(jn_offloader *o, jn_share *share, const jn_piece *piece,
                          const jn_graph *graph, junco_error *error)
{
    jn_cpu *cpu = &o->runtime->cpu;
    jn_pages pages = {0};
    if (!is_new_kind(share, graph)) {
        return JUNCO_OK;
    }
    if (!jn_cpu_reserve_products(cpu, o->n_tokens, o->model->longest_row) ||
        !jn_pages_reserve(&pages, lay_out(graph, NULL).n_floats, sizeof(float)) || !pages.data) {
        return jn_fail_memory(error, "a probe");
    }
    const bench b = lay_out(graph, pages.data);
    for (size_t i = 0; i < o->n_tokens * b.x.stride; i++) {
        b.x.data[i] = jn_probe_input(0, i);
    }
    double seconds = 0;
    junco_status status = run_on_npu(o, share->id, &b, piece, &seconds, error);
    if (status == JUNCO_OK && !o->gateways[share->id].npu->is_emulated) {
        status = run_on_npu(o, share->id, &b, piece, &seconds, error);
    }
    const double first = run_on_cpu(cpu, &b, graph, piece->task->norm);
    share->trial.cpu_seconds += fmin(first, run_on_cpu(cpu, &b, graph, piece->task->norm));
    share->trial.device_seconds += seconds;
    jn_verdict_weigh(&share->trial, difference(&b, graph));
    jn_pages_free(&pages);
    return status;
}
