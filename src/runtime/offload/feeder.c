#include "runtime/offload/feeder.h"

#include "base/error.h"
#include "platform/clock.h"

#include <math.h>

enum { FP16_MAX = 65504, STRIP = 256 };

typedef struct run {
    const jn_kernels *kernels;
    const jn_job *job;
    const jn_piece *piece;
    size_t n_tokens;
    jn_rows inputs; /* normalised; an MLP's first piece overwrites what they were made from */
    float *lengths; /* of each of those */
    float *gains;   /* that they went in with */
    double input_sum, output_squares;
} run;

size_t jn_feeder_floats(size_t n_tokens, size_t longest_row)
{
    return n_tokens * (longest_row + 2);
}

bool jn_feeder_init(jn_feeder *feeder, const char *tier, size_t n_tokens, size_t longest_row)
{
    return jn_cpu_init(&feeder->cpu, 1, tier, NULL) == JUNCO_OK &&
           jn_pages_reserve(&feeder->floats, jn_feeder_floats(n_tokens, longest_row),
                            sizeof(float));
}

void jn_feeder_free(jn_feeder *feeder)
{
    jn_cpu_free(&feeder->cpu);
    jn_pages_free(&feeder->floats);
}

/* Gains are powers of two, so they round nothing. Projections scale each token up or down until it
 * just cannot overflow. */
static void fill(void *user, float *input)
{
    const run *r = user;
    const jn_graph *shape = &r->piece->shape;
    const jn_ranges *ranges = &r->piece->ranges;
    const size_t width = shape->matrices->n_columns;
    for (size_t t = 0; t < r->n_tokens; t++) {
        r->gains[t] = jn_graph_is_mlp(shape) ? ranges->input_gain
                                             : jn_gain_for((double)r->lengths[t] * ranges->reach);
        r->kernels->scale(input + t * width, jn_row(r->inputs, t), r->gains[t], NULL, width);
    }
    memset(input + r->n_tokens * width, 0, (shape->n_tokens - r->n_tokens) * width * sizeof *input);
}

static void deliver(const jn_kernels *kernels, const jn_outlet *o, float *out, const float *values,
                    float factor, size_t n)
{
    if (!o->bias && o->curve == JN_LINEAR && o->combine != JN_MULTIPLY) {
        if (o->combine == JN_ADD) {
            kernels->blend(out, 1, values, factor, n);
        } else {
            kernels->scale(out, values, factor, NULL, n);
        }
        return;
    }
    for (size_t at = 0; at < n; at += STRIP) {
        float strip[STRIP];
        const size_t count = jn_min(STRIP, n - at);
        kernels->scale(strip, values + at, factor, NULL, count);
        if (o->bias) {
            kernels->blend(strip, 1, o->bias + at, 1, count);
        }
        kernels->activate(strip, o->curve, strip, o->combine == JN_MULTIPLY ? out + at : NULL,
                          count);
        if (o->combine == JN_ADD) {
            kernels->blend(out + at, 1, strip, 1, count);
        } else {
            memcpy(out + at, strip, count * sizeof *strip);
        }
    }
}

static void take(void *user, size_t output, const float *values)
{
    run *r = user;
    const jn_piece *piece = r->piece;
    const bool is_mlp = jn_graph_is_mlp(&piece->shape);
    const size_t width = jn_graph_output_width(&piece->shape, output);
    const size_t first = is_mlp ? 0 : piece->firsts[output];
    jn_outlet o = r->job->outlets[piece->which[output]];
    o.bias = o.bias ? o.bias + first : NULL;
    o.combine = is_mlp && piece != r->job->pieces ? JN_ADD : o.combine;
    for (size_t t = 0; t < r->n_tokens; t++, values += width) {
        r->output_squares += r->kernels->dot(values, values, width);
        if (o.out.data) {
            deliver(r->kernels, &o, jn_row(o.out, t) + first, values,
                    1 / (r->gains[t] * piece->ranges.up_gain), width);
        }
    }
}

static void prepare_inputs(jn_feeder *feeder, run *r)
{
    const jn_job *job = r->job;
    const size_t width = job->pieces->shape.matrices->n_columns;
    r->lengths = feeder->floats.data;
    r->gains = r->lengths + r->n_tokens;
    r->inputs = job->norm.weights ? (jn_rows){r->gains + r->n_tokens, width} : job->x;
    for (size_t t = 0; t < r->n_tokens; t++) {
        float *x = jn_row(r->inputs, t);
        if (job->norm.weights) {
            jn_cpu_rms_norm(&feeder->cpu, x, jn_row(job->x, t), job->norm, width);
        }
        r->lengths[t] = sqrtf(r->kernels->dot(x, x, width));
        r->input_sum += r->lengths[t];
        for (size_t i = 0; r->lengths[t] > FP16_MAX && i < width; i++) {
            if (fabsf(x[i]) > FP16_MAX) {
                job->usage->largest_input = fmaxf(job->usage->largest_input, fabsf(x[i]));
            }
        }
    }
}

static bool is_wanted(const jn_job *job, const jn_piece *piece)
{
    bool wanted = false;
    for (size_t i = 0; i < jn_graph_n_outputs(&piece->shape); i++) {
        wanted = wanted || job->outlets[piece->which[i]].out.data;
    }
    return wanted;
}

static uint64_t count_bytes(const jn_graph *shape)
{
    size_t width = shape->matrices->n_columns;
    for (size_t i = 0; i < jn_graph_n_outputs(shape); i++) {
        width += jn_graph_output_width(shape, i);
    }
    return (uint64_t)shape->n_tokens * width * sizeof(float);
}

static junco_status run_graphs(jn_feeder *feeder, const jn_job *job, junco_error *error)
{
    run r = {
        .kernels = feeder->cpu.kernels, .job = job, .n_tokens = job->chunk.end - job->chunk.first};
    jn_tally *tally = &job->usage->tally;
    prepare_inputs(feeder, &r);
    for (r.piece = job->pieces; r.piece < job->pieces + job->n_pieces; r.piece++) {
        if (is_wanted(job, r.piece)) {
            JN_TRY(job->npu->table->run(job->npu, r.piece->program, &(jn_exchange){fill, take, &r},
                                        error));
            tally->n_submissions++;
            tally->copied_bytes += job->npu->copies ? count_bytes(&r.piece->shape) : 0;
        }
    }
    const bool was_given_numbers = r.input_sum > 0 && r.input_sum < INFINITY;
    if (was_given_numbers && !(r.output_squares > 0 && r.output_squares < INFINITY)) {
        return jn_fail(error, JUNCO_ERR_PLACEMENT, "its results were %s",
                       r.output_squares == 0 ? "all zeros" : "NaN or infinite");
    }
    return JUNCO_OK;
}

junco_status jn_feeder_do(jn_feeder *feeder, const jn_job *job, junco_error *error)
{
    const double start = jn_clock_seconds();
    if (job->kind == JN_RUN_GRAPHS) {
        JN_TRY(run_graphs(feeder, job, error));
    } else if (job->kind == JN_ADD_NORMED) {
        jn_cpu_add_normed(&feeder->cpu, job->outlets->out, job->x,
                          job->chunk.end - job->chunk.first, job->width, job->norm, job->factor);
    } else {
        jn_cpu_table.look_up(&feeder->cpu.device, &job->look_up);
    }
    job->usage->tally.seconds += jn_clock_seconds() - start;
    return JUNCO_OK;
}
