/* The gated delta rule, always in its recurrent form. An item is one key head with the value heads
 * that read it, from the convolution to the gated norm, so the threads meet only once.
 *
 * The state is each value head's matrix, as strips of [head_size, 32], and then the last three
 * inputs of the convolution, as [3, channels]. */
#include "backends/cpu/cpu.h"

#include "base/sizes.h"

#include <math.h>
#include <string.h>

enum { RUN_TOKENS = 64, HISTORY = JN_CONVOLUTION_TAPS - 1 };

static const float UNIT_LENGTH_EPSILON = 1e-6F;

typedef struct scratch {
    float q[RUN_TOKENS * JN_MAX_DELTA_HEAD_SIZE];
    float k[RUN_TOKENS * JN_MAX_DELTA_HEAD_SIZE];
    float v[RUN_TOKENS * JN_MAX_DELTA_HEAD_SIZE];
    float decay[RUN_TOKENS];
    float beta[RUN_TOKENS];
} scratch;

_Static_assert(sizeof(scratch) <= JN_SCRATCH_BYTES, "a thread's scratch must hold a run");

typedef struct job {
    const jn_cpu *cpu;
    const jn_cpu_delta *d;
    size_t size; /* of a head */
    size_t n_channels;
    float *history;
} job;

typedef struct run {
    size_t first;
    size_t n_tokens;
} run;

static size_t matrix_floats(const jn_delta_shape *shape)
{
    return shape->n_value_heads * shape->head_size * shape->head_size;
}

/* Inputs are numbered from the oldest that the state remembers. */
static float *input_at(const job *j, size_t index, size_t channel)
{
    return channel + (index < HISTORY ? j->history + index * j->n_channels
                                      : jn_row(j->d->qkv, index - HISTORY));
}

/* `head` counts through the queries, keys and values. */
static void convolve_head(const job *j, float *out, size_t head, run r)
{
    const size_t channel = head * j->size;
    for (size_t t = 0; t < r.n_tokens; t++) {
        const float *rows[JN_CONVOLUTION_TAPS];
        for (size_t i = 0; i < JN_CONVOLUTION_TAPS; i++) {
            rows[i] = input_at(j, r.first + t + i, channel);
        }
        j->cpu->kernels->convolve(out + t * j->size, rows, j->d->weights->taps + channel,
                                  j->n_channels, j->size);
    }
    for (size_t i = 0; r.first + r.n_tokens == j->d->n_tokens && i < HISTORY; i++) {
        memcpy(input_at(j, i, channel), input_at(j, j->d->n_tokens + i, channel),
               j->size * sizeof *out);
    }
}

static void set_lengths(const job *j, float *x, float length, run r)
{
    const jn_kernels *kernels = j->cpu->kernels;
    for (size_t t = 0; t < r.n_tokens; t++, x += j->size) {
        const float squares = kernels->dot(x, x, j->size);
        kernels->scale(x, x, length / sqrtf(squares + UNIT_LENGTH_EPSILON), NULL, j->size);
    }
}

static void do_value_head(const job *j, size_t head, run r, scratch *s)
{
    const jn_cpu_delta *d = j->d;
    convolve_head(j, s->v, 2 * d->shape->n_key_heads + head, r);
    for (size_t t = 0; t < r.n_tokens; t++) {
        const float a = jn_row(d->alpha, r.first + t)[head] + d->weights->decay_bias[head];
        const float softplus = a > 20.0F ? a : log1pf(expf(a));
        s->decay[t] = expf(d->weights->decay_rate[head] * softplus);
        s->beta[t] = 1.0F / (1.0F + expf(-jn_row(d->beta, r.first + t)[head]));
    }
    for (size_t column = 0; column < j->size; column += JN_STRIP) {
        j->cpu->kernels->delta(
            &(jn_delta_strip){.state = d->state + (head * j->size + column) * j->size,
                              .size = j->size,
                              .n_tokens = r.n_tokens,
                              .q = s->q,
                              .k = s->k,
                              .v = s->v + column,
                              .decay = s->decay,
                              .beta = s->beta,
                              .out = s->v + column});
    }
    for (size_t t = 0; t < r.n_tokens; t++) {
        float *result = s->v + t * j->size;
        jn_cpu_rms_norm(j->cpu, result, result, d->weights->norm, j->size);
        j->cpu->kernels->activate(jn_row(d->out, r.first + t) + head * j->size, JN_SILU,
                                  jn_row(d->gate, r.first + t) + head * j->size, result, j->size);
    }
}

static void do_key_head(const void *argument, size_t head, size_t thread)
{
    const job *j = argument;
    const jn_delta_shape *shape = j->d->shape;
    scratch *s = jn_cpu_scratch(j->cpu, thread);
    for (size_t first = 0; first < j->d->n_tokens; first += RUN_TOKENS) {
        const run r = {first, jn_min(RUN_TOKENS, j->d->n_tokens - first)};
        convolve_head(j, s->q, head, r);
        convolve_head(j, s->k, shape->n_key_heads + head, r);
        set_lengths(j, s->q, 1.0F / sqrtf((float)j->size), r);
        set_lengths(j, s->k, 1.0F, r);
        for (size_t value_head = head; value_head < shape->n_value_heads;
             value_head += shape->n_key_heads) {
            do_value_head(j, value_head, r, s);
        }
    }
}

void jn_cpu_delta_rule(const jn_cpu *cpu, const jn_cpu_delta *delta)
{
    const job j = {.cpu = cpu,
                   .d = delta,
                   .size = delta->shape->head_size,
                   .n_channels = jn_delta_channels(delta->shape),
                   .history = delta->state + matrix_floats(delta->shape)};
    jn_pool_run(cpu->pool, do_key_head, &j, delta->shape->n_key_heads);
}
