/* The audio encoder's own operations. An item is one token, which reads those just before it from
 * the chunk or else from the state. */
#include "backends/cpu/cpu.h"

#include <math.h>
#include <string.h>

enum {
    WINDOW = 3,                        /* frames, and frequencies */
    HALF_BINS = JN_SUBSAMPLE_BINS / 2, /* after the first convolution */
};

/* Both start with a frequency of zeros. Frequency comes first, so each output's inputs lie
 * together, and a convolution is a product whose rows overlap. */
typedef struct planes {
    float frames[1 + JN_SUBSAMPLE_BINS][WINDOW];
    float middle[1 + HALF_BINS][WINDOW][JN_SUBSAMPLE_FIRST];
} planes;

_Static_assert(sizeof(planes) <= JN_SCRATCH_BYTES, "a thread's scratch must hold the planes");
_Static_assert(JN_STRIP - JN_NEARBY_KEYS >= 0, "the scores must fit a strip");

typedef struct subsampling {
    const jn_cpu *cpu;
    const jn_subsample_weights *weights;
    jn_rows out, x;
} subsampling;

static void convolve_plane(const jn_cpu *cpu, jn_rows out, const float *x, size_t n_bins,
                           size_t n_in, size_t n_out, const float *taps, jn_norm norm)
{
    const jn_kernels *kernels = cpu->kernels;
    const size_t depth = n_in * WINDOW * WINDOW;
    float ones[JN_SUBSAMPLE_FIRST];
    for (size_t i = 0; i < n_out; i++) {
        ones[i] = 1;
    }
    for (size_t i = 0; i < n_out; i += JN_STRIP) {
        kernels->strip_product_f32(&(jn_strip_product){x, 2 * n_in * WINDOW, n_bins,
                                                       taps + i * depth, depth, out.data + i,
                                                       out.stride, NULL, NULL});
    }
    for (size_t bin = 0; bin < n_bins; bin++) {
        float *channels = jn_row(out, bin);
        const float mean = kernels->dot(channels, ones, n_out) / (float)n_out;
        kernels->blend(channels, 1, ones, -mean, n_out);
        jn_cpu_rms_norm(cpu, channels, channels, norm, n_out);
        kernels->clamp(channels, channels, (jn_range){0, INFINITY}, n_out);
    }
}

static void subsample_token(const void *argument, size_t token, size_t thread)
{
    const subsampling *j = argument;
    planes *p = jn_cpu_scratch(j->cpu, thread);
    const float *frames = jn_row(j->x, token);
    memset(p->frames[0], 0, sizeof p->frames[0]);
    memset(p->middle[0], 0, sizeof p->middle[0]);
    for (size_t window = 0; window < WINDOW; window++) {
        for (size_t frame = 0; frame < WINDOW; frame++) {
            for (size_t bin = 0; bin < JN_SUBSAMPLE_BINS; bin++) {
                p->frames[1 + bin][frame] = *frames++;
            }
        }
        convolve_plane(j->cpu, (jn_rows){p->middle[1][window], (size_t)WINDOW * JN_SUBSAMPLE_FIRST},
                       p->frames[0], HALF_BINS, 1, JN_SUBSAMPLE_FIRST, j->weights->taps[0],
                       j->weights->norms[0]);
    }
    convolve_plane(j->cpu, (jn_rows){jn_row(j->out, token), JN_SUBSAMPLE_SECOND}, p->middle[0][0],
                   HALF_BINS / 2, JN_SUBSAMPLE_FIRST, JN_SUBSAMPLE_SECOND, j->weights->taps[1],
                   j->weights->norms[1]);
}

void jn_cpu_subsample(const jn_cpu *cpu, jn_rows out, jn_rows x, size_t n_tokens,
                      const jn_subsample_weights *weights)
{
    jn_pool_run(cpu->pool, subsample_token, &(subsampling){cpu, weights, out, x}, n_tokens);
}

/* A chunk's rows, and the `n_kept` that came before them. */
typedef struct history {
    jn_rows rows;
    float *kept;
    size_t n_kept;
    size_t width;
} history;

static const float *row_before(const history *h, size_t token, size_t distance)
{
    return token >= distance ? jn_row(h->rows, token - distance)
                             : h->kept + (h->n_kept + token - distance) * h->width;
}

static void remember(const history *h, size_t n_tokens)
{
    for (size_t i = 0; i < h->n_kept; i++) {
        memcpy(h->kept + i * h->width, row_before(h, n_tokens, h->n_kept - i),
               h->width * sizeof *h->kept);
    }
}

typedef struct attending {
    const jn_cpu *cpu;
    const jn_cpu_nearby *a;
    history keys, values;
} attending;

static void attend_token(const void *argument, size_t token, size_t thread)
{
    const attending *j = argument;
    const jn_kernels *kernels = j->cpu->kernels;
    const jn_nearby_weights *w = j->a->weights;
    const size_t size = w->head_size;
    const size_t n_keys = jn_min(j->a->n_before + token + 1, JN_NEARBY_KEYS);
    (void)thread;
    for (size_t at = 0; at < j->keys.width; at += size) {
        float *q = jn_row(j->a->q, token) + at;
        float *out = memset(jn_row(j->a->out, token) + at, 0, size * sizeof *out);
        float scores[JN_STRIP];
        kernels->scale(q, q, 1, w->query_gains, size);
        for (size_t i = 0; i < n_keys; i++) {
            scores[i] = kernels->dot(q, row_before(&j->keys, token, i) + at, size) +
                        kernels->dot(q, jn_row(j->a->distances, i) + at, size);
        }
        kernels->soft_cap(scores, w->score_cap, n_keys);
        const float total = kernels->exponentiate(scores, n_keys, JN_STRIP, &(float){0});
        for (size_t i = 0; i < n_keys; i++) {
            kernels->blend(out, 1, row_before(&j->values, token, i) + at, scores[i] / total, size);
        }
    }
}

void jn_cpu_attend_nearby(const jn_cpu *cpu, const jn_cpu_nearby *attention)
{
    const size_t width = attention->weights->n_heads * attention->weights->head_size;
    const size_t n_kept = JN_NEARBY_KEYS - 1;
    const attending j = {cpu,
                         attention,
                         {attention->k, attention->state, n_kept, width},
                         {attention->v, attention->state + n_kept * width, n_kept, width}};
    jn_pool_run(cpu->pool, attend_token, &j, attention->n_tokens);
    remember(&j.keys, attention->n_tokens);
    remember(&j.values, attention->n_tokens);
}

typedef struct convolving {
    const jn_cpu *cpu;
    const jn_cpu_convolution *c;
    history inputs;
} convolving;

static void convolve_token(const void *argument, size_t token, size_t thread)
{
    const convolving *j = argument;
    const size_t width = j->c->width;
    float *out = memset(jn_row(j->c->out, token), 0, width * sizeof *out);
    (void)thread;
    for (size_t i = 0; i < JN_NEARBY_TAPS; i++) {
        j->cpu->kernels->add_products(out, row_before(&j->inputs, token, JN_NEARBY_TAPS - 1 - i),
                                      j->c->taps + i * width, width);
    }
    jn_cpu_rms_norm(j->cpu, out, out, j->c->norm, width);
    j->cpu->kernels->activate(out, JN_SILU, out, NULL, width);
}

void jn_cpu_convolve(const jn_cpu *cpu, const jn_cpu_convolution *convolution)
{
    const jn_cpu_convolution *c = convolution;
    const convolving j = {cpu, c, {c->x, c->state, JN_NEARBY_TAPS - 1, c->width}};
    jn_pool_run(cpu->pool, convolve_token, &j, c->n_tokens);
    remember(&j.inputs, c->n_tokens);
}
