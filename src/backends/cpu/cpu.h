/* The CPU as a device: the operations, each shared out over the pool and done by a tier's kernels.
 * No result's bits depend on the number of threads, or on how many tokens come together. */
#ifndef JN_BACKENDS_CPU_CPU_H
#define JN_BACKENDS_CPU_CPU_H

#include "backends/cpu/kernels.h"
#include "backends/cpu/pool.h"
#include "backends/device.h"

enum { JN_SCRATCH_BYTES = 448 * 1024 };

/* One caller at a time. */
typedef struct jn_cpu {
    jn_device device; /* whose operations are done when they return */
    const jn_kernels *kernels;
    size_t most_direct_tokens; /* past which products are tiled */
    jn_pool *pool;
    jn_pages scratch;                  /* JN_SCRATCH_BYTES for each thread */
    jn_pages inputs[JN_N_INPUT_FORMS]; /* a product's input in each jn_input_form */
    jn_pages partials;                 /* attention's result for each segment */
} jn_cpu;

/* Fills a zeroed struct, which must be freed even after a failure. The arguments are those of
 * jn_runtime_create(). */
junco_status jn_cpu_init(jn_cpu *cpu, size_t n_threads, const char *tier, junco_error *error);
void jn_cpu_free(jn_cpu *cpu);

extern const jn_device_table jn_cpu_table;

/* Sets the limits of multiplying and of memory, for which it takes at most `buffer_bytes`. */
junco_status jn_cpu_measure(jn_cpu *cpu, size_t buffer_bytes, junco_machine_limits *limits,
                            junco_error *error);

enum { JN_ROWS_AHEAD = 6 };

/* Tokens' rows lie too far apart for the hardware's prefetcher, so a loop that takes a piece of
 * each asks for the piece JN_ROWS_AHEAD on. */
static inline void jn_cpu_ask_for(const float *piece, size_t n)
{
    for (size_t i = 0; i < n; i += 16) {
        __builtin_prefetch(piece + i);
    }
}

static inline void *jn_cpu_scratch(const jn_cpu *cpu, size_t thread)
{
    return (uint8_t *)cpu->scratch.data + thread * JN_SCRATCH_BYTES;
}

/* out = x * weights / sqrt(mean(x^2) + epsilon) */
void jn_cpu_rms_norm(const jn_cpu *cpu, float *out, const float *x, jn_norm norm, size_t n);

/* For each token: out = (out + norm(x)) * factor, which overwrites `x`. If `out` has no data,
 * x = norm(x). */
void jn_cpu_add_normed(const jn_cpu *cpu, jn_rows out, jn_rows x, size_t n_tokens, size_t width,
                       jn_norm norm, float factor);

/* Each takes room for the largest call that will follow, so that those cannot fail. */
bool jn_cpu_reserve_products(jn_cpu *cpu, size_t n_tokens, size_t n_columns);
bool jn_cpu_reserve_attention(jn_cpu *cpu, const jn_attention_shape *shape, size_t n_positions);

/* All that those have taken, and giving it back. */
uint64_t jn_cpu_reserved_bytes(const jn_cpu *cpu);
void jn_cpu_unreserve(jn_cpu *cpu);

/* Several products of one input, which their matrices must all clip alike. */
void jn_cpu_project(const jn_cpu *cpu, jn_op_input input, const jn_op_product *products,
                    size_t n_products);

/* What one layer takes of a segment. */
size_t jn_cpu_segment_bytes(const jn_attention_shape *shape, junco_kv_type kv_type);

/* Normalises the heads, rotates q and k, adds k and v to the cache, attends, and gates. */
void jn_cpu_attend(const jn_cpu *cpu, const jn_op_attention *attention);

/* The convolution, the gated delta rule and the gated norm. */
void jn_cpu_delta_rule(const jn_cpu *cpu, const jn_op_delta *delta);

/* From JN_SUBSAMPLE_INPUTS values of each token to JN_SUBSAMPLE_OUTPUTS. */
void jn_cpu_subsample(const jn_cpu *cpu, jn_rows out, jn_rows x, size_t n_tokens,
                      const jn_subsample_weights *weights);

typedef struct jn_cpu_nearby {
    const jn_nearby_weights *weights;
    jn_rows q, k, v;   /* q is overwritten */
    jn_rows distances; /* what is added to a key at each distance */
    jn_rows out;
    size_t n_tokens;
    size_t n_before;
    float *state; /* [2, JN_NEARBY_KEYS - 1, width]: the last keys and values */
} jn_cpu_nearby;

void jn_cpu_attend_nearby(const jn_cpu *cpu, const jn_cpu_nearby *attention);

typedef struct jn_cpu_convolution {
    const float *taps; /* [JN_NEARBY_TAPS, width], the oldest first */
    jn_norm norm;
    jn_rows x, out;
    size_t width;
    size_t n_tokens;
    float *state; /* [JN_NEARBY_TAPS - 1, width]: the last inputs, zero at the start */
} jn_cpu_convolution;

/* out = silu(norm(the causal convolution of each channel of x)) */
void jn_cpu_convolve(const jn_cpu *cpu, const jn_cpu_convolution *convolution);

#endif
