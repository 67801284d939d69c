/* The gated delta rule, always in its recurrent form. An item is one key head with the value heads
 * that read it, from the convolution to the gated norm, so the threads meet only once.
 *
 * The state is each value head's matrix, as strips of [head_size, 32], and then the last three
 * inputs of the convolution, as [3, channels].
 *
 * A journal's pending tokens run first, and give no result. Drafts run on a copy of one strip at a
 * time, which stays in the nearest cache. So a pass reads and writes the state only once. */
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
    float strip[JN_MAX_DELTA_HEAD_SIZE * JN_STRIP];
} scratch;

_Static_assert(sizeof(scratch) <= JN_SCRATCH_BYTES, "a thread's scratch must hold a run");
_Static_assert(2 * JUNCO_MAX_DRAFT_TOKENS + 1 <= RUN_TOKENS, "a pass with drafts must be one run");

typedef struct job {
    const jn_cpu *cpu;
    const jn_op_delta *d;
    size_t size; /* of a head */
    size_t n_channels;
    float *history;
    jn_rows journal;
    /* Tokens are numbered from the first that is pending. */
    size_t n_pending;
    size_t n_kept; /* by the state */
    size_t n_tokens;
} job;

typedef struct run {
    size_t first;
    size_t n_tokens;
} run;

static size_t matrix_floats(const jn_delta_shape *shape)
{
    return shape->n_value_heads * shape->head_size * shape->head_size;
}

/* A token's row of `rows`, which start at that column of the journal. */
static float *row_of(const job *j, jn_rows rows, size_t column, size_t token)
{
    return token < j->n_pending ? jn_row(j->journal, token) + column
                                : jn_row(rows, token - j->n_pending);
}

/* Inputs are numbered from the oldest that the state remembers. */
static float *input_at(const job *j, size_t index, size_t channel)
{
    return channel + (index < HISTORY ? j->history + index * j->n_channels
                                      : row_of(j, j->d->qkv, 0, index - HISTORY));
}

/* It overwrites those values of the pending tokens. */
static void note_drafts(const job *j, jn_rows rows, size_t column, size_t first, size_t count)
{
    for (size_t t = j->n_kept; t < j->n_tokens; t++) {
        memcpy(jn_row(j->journal, t - j->n_kept) + column + first,
               row_of(j, rows, column, t) + first, count * sizeof(float));
    }
}

/* `head` counts through the queries, keys and values. */
static void convolve_head(const job *j, float *out, size_t head, run r)
{
    const size_t channel = head * j->size;
    for (size_t t = 0; t < r.n_tokens; t++) {
        if (t + JN_ROWS_AHEAD < r.n_tokens) {
            jn_cpu_ask_for(input_at(j, HISTORY + r.first + t + JN_ROWS_AHEAD, channel), j->size);
        }
        const float *rows[JN_CONVOLUTION_TAPS];
        for (size_t i = 0; i < JN_CONVOLUTION_TAPS; i++) {
            rows[i] = input_at(j, r.first + t + i, channel);
        }
        j->cpu->kernels->convolve(out + t * j->size, rows, j->d->weights->taps + channel,
                                  j->n_channels, j->size);
    }
    for (size_t i = 0; r.first + r.n_tokens == j->n_tokens && i < HISTORY; i++) {
        memcpy(input_at(j, i, channel), input_at(j, j->n_kept + i, channel), j->size * sizeof *out);
    }
    note_drafts(j, j->d->qkv, 0, channel, j->size);
}

static void set_lengths(const job *j, float *x, float length, run r)
{
    const jn_kernels *kernels = j->cpu->kernels;
    for (size_t t = 0; t < r.n_tokens; t++, x += j->size) {
        const float squares = kernels->dot(x, x, j->size);
        kernels->scale(x, x, length / sqrtf(squares + UNIT_LENGTH_EPSILON), NULL, j->size);
    }
}

/* `part` counts from the start of the run. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes to it. */
static void run_strip(const job *j, float *state, size_t column, run part, scratch *s)
{
    const size_t at = part.first * j->size;
    j->cpu->kernels->delta(&(jn_delta_strip){.state = state,
                                             .size = j->size,
                                             .n_tokens = part.n_tokens,
                                             .q = s->q + at,
                                             .k = s->k + at,
                                             .v = s->v + at + column,
                                             .decay = s->decay + part.first,
                                             .beta = s->beta + part.first,
                                             .out = s->v + at + column});
}

static void do_value_head(const job *j, size_t head, run r, scratch *s)
{
    const jn_op_delta *d = j->d;
    const size_t alpha_column = j->n_channels;
    const size_t beta_column = alpha_column + d->shape->n_value_heads;
    convolve_head(j, s->v, 2 * d->shape->n_key_heads + head, r);
    for (size_t t = 0; t < r.n_tokens; t++) {
        const float a =
            row_of(j, d->alpha, alpha_column, r.first + t)[head] + d->weights->decay_bias[head];
        const float softplus = a > 20.0F ? a : log1pf(expf(a));
        s->decay[t] = expf(d->weights->decay_rate[head] * softplus);
        s->beta[t] = 1.0F / (1.0F + expf(-row_of(j, d->beta, beta_column, r.first + t)[head]));
    }
    note_drafts(j, d->alpha, alpha_column, head, 1);
    note_drafts(j, d->beta, beta_column, head, 1);
    const size_t n_kept = jn_min(r.n_tokens, j->n_kept - r.first);
    for (size_t column = 0; column < j->size; column += JN_STRIP) {
        float *state = d->state + (head * j->size + column) * j->size;
        run_strip(j, state, column, (run){0, n_kept}, s);
        if (n_kept < r.n_tokens) {
            memcpy(s->strip, state, j->size * JN_STRIP * sizeof *state);
            run_strip(j, s->strip, column, (run){n_kept, r.n_tokens - n_kept}, s);
        }
    }
    for (size_t t = r.first ? 0 : j->n_pending; t < r.n_tokens; t++) {
        const size_t token = r.first + t - j->n_pending;
        if (t + JN_ROWS_AHEAD < r.n_tokens) {
            jn_cpu_ask_for(jn_row(d->gate, token + JN_ROWS_AHEAD) + head * j->size, j->size);
            jn_cpu_ask_for(jn_row(d->out, token + JN_ROWS_AHEAD) + head * j->size, j->size);
        }
        float *result = s->v + t * j->size;
        jn_cpu_rms_norm(j->cpu, result, result, d->weights->norm, j->size);
        j->cpu->kernels->activate(jn_row(d->out, token) + head * j->size, JN_SILU,
                                  jn_row(d->gate, token) + head * j->size, result, j->size);
    }
}

static void do_key_head(const void *argument, size_t head, size_t thread)
{
    const job *j = argument;
    const jn_delta_shape *shape = j->d->shape;
    scratch *s = jn_cpu_scratch(j->cpu, thread);
    for (size_t first = 0; first < j->n_tokens; first += RUN_TOKENS) {
        const run r = {first, jn_min(RUN_TOKENS, j->n_tokens - first)};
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

void jn_cpu_delta_rule(const jn_cpu *cpu, const jn_op_delta *delta)
{
    const size_t n_tokens = delta->journal.n_pending + delta->n_tokens;
    const job j = {.cpu = cpu,
                   .d = delta,
                   .size = delta->shape->head_size,
                   .n_channels = jn_delta_channels(delta->shape),
                   .history = delta->state + matrix_floats(delta->shape),
                   .journal = {delta->journal.rows, jn_journal_floats(delta->shape)},
                   .n_pending = delta->journal.n_pending,
                   .n_kept = n_tokens - delta->journal.n_drafts,
                   .n_tokens = n_tokens};
    jn_pool_run(cpu->pool, do_key_head, &j, delta->shape->n_key_heads);
}
