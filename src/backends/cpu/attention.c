/* Attention, a segment of the cache at a time.
 *
 * Each query gets a softmax of its own over each segment, and those are merged in order. A prompt's
 * items are blocks of queries, which merge as they go; a single token's items are segments, which
 * are merged afterwards. The arithmetic is the same either way. */
#include "backends/cpu/kv.h"

#include "base/sizes.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_ROWS = 32, /* a row is one head's query for one token */
    /* A rounded product packs each strip first, so it wants more rows, and takes smaller heads. */
    ROUNDED_ROWS = 128,
    ROUNDED_HEAD_SIZE = 64,
    PADDING = 16, /* of each row, so that rows spread over the cache's sets */
    SCORE_STRIDE = JN_SEGMENT_TOKENS + PADDING,
    BLOCK_FLOATS = BLOCK_ROWS * (JN_MAX_HEAD_SIZE + PADDING),
};

/* A weighted sum of values. The weights are exp(score - largest), and add up to `total`. */
typedef struct partial {
    float largest;
    float total;
} partial;

typedef struct keys {
    size_t first, end;
} keys;

typedef struct scratch {
    uint8_t tile[JN_TILE_BYTES];
    float queries[BLOCK_FLOATS];
    float scores[ROUNDED_ROWS][SCORE_STRIDE];
    float values[BLOCK_FLOATS];
    jn_shorts short_queries[ROUNDED_ROWS];
    jn_shorts short_scores[ROUNDED_ROWS];
    partial partials[ROUNDED_ROWS];
    partial merged[ROUNDED_ROWS];
    keys seen[ROUNDED_ROWS];
    float *outs[ROUNDED_ROWS];
} scratch;

_Static_assert(BLOCK_FLOATS >= (ROUNDED_HEAD_SIZE + PADDING) * ROUNDED_ROWS, "the rows must fit");
_Static_assert(sizeof(scratch) <= JN_SCRATCH_BYTES, "a thread's scratch must hold a block");

typedef void strip_fn(const jn_strip_product *product);

typedef struct job {
    const jn_cpu *cpu;
    const jn_op_attention *a;
    size_t size;  /* of a head */
    size_t group; /* query heads for each KV head */
    bool rounds;
    size_t block_rows;
    size_t stride;                    /* of a block's queries and values */
    size_t n_blocks;                  /* for each KV head */
    size_t first_segment, n_segments; /* that a single token sees */
    jn_kv kv;
    strip_fn *key_product, *value_product;
} job;

typedef struct block {
    size_t kv_head;
    size_t first_row; /* counted over tokens, and within those over the group's heads */
    size_t n_rows;
} block;

bool jn_cpu_reserve_attention(jn_cpu *cpu, const jn_attention_shape *shape, size_t n_positions)
{
    return jn_pages_reserve(&cpu->partials,
                            jn_divide_up(n_positions, JN_SEGMENT_TOKENS) * shape->n_heads,
                            sizeof(partial) + shape->head_size * sizeof(float));
}

static size_t token_of(const job *j, block b, size_t row)
{
    return (b.first_row + row) / j->group;
}

static size_t head_of(const job *j, block b, size_t row)
{
    return b.kv_head * j->group + (b.first_row + row) % j->group;
}

static float *out_of(const job *j, size_t token, size_t head)
{
    return jn_row(j->a->out, token) + head * j->size;
}

static keys seen_by(const job *j, size_t token)
{
    const jn_attention_shape *shape = j->a->shape;
    const size_t end = shape->bidirectional ? j->a->n_positions : j->a->n_before + token + 1;
    return (keys){shape->window && end > shape->window ? end - shape->window : 0, end};
}

static size_t slot_in(size_t segment, size_t position)
{
    const size_t start = segment * JN_SEGMENT_TOKENS;
    return position > start ? jn_min(position - start, JN_SEGMENT_TOKENS) : 0;
}

static keys slots_in(size_t segment, keys positions)
{
    return (keys){slot_in(segment, positions.first), slot_in(segment, positions.end)};
}

/* In causal attention the last tokens have the most keys, so they come first and the threads finish
 * together. Otherwise a head's blocks come together, and its keys stay in the CPU's cache. */
static block begin_block(const job *j, size_t index, scratch *s)
{
    const size_t n_kv_heads = j->a->shape->n_kv_heads;
    block b = j->a->shape->bidirectional
                  ? (block){index / j->n_blocks, index % j->n_blocks * j->block_rows, 0}
                  : (block){index % n_kv_heads,
                            (j->n_blocks - 1 - index / n_kv_heads) * j->block_rows, 0};
    b.n_rows = jn_min(j->block_rows, j->a->n_tokens * j->group - b.first_row);
    for (size_t row = 0; row < jn_round_up(b.n_rows, JN_TOKEN_TILE); row++) {
        const size_t source = jn_min(row, b.n_rows - 1);
        const float *q = jn_query_of(&j->kv, token_of(j, b, source), head_of(j, b, source));
        j->cpu->kernels->scale(s->queries + row * j->stride, q, j->a->shape->score_scale, NULL,
                               j->size);
        if (j->rounds) {
            j->cpu->kernels->shorten(s->short_queries, 0, row, s->queries + row * j->stride,
                                     j->size);
        }
        s->seen[row] = seen_by(j, token_of(j, b, source));
        s->outs[row] = out_of(j, token_of(j, b, source), head_of(j, b, source));
    }
    return b;
}

/* Fills s->values and s->partials for the rows that can see the segment. */
static void attend_to_segment(const job *j, block b, size_t segment, scratch *s)
{
    const jn_kernels *kernels = j->cpu->kernels;
    const keys all = slots_in(segment, (keys){s->seen[0].first, s->seen[b.n_rows - 1].end});
    const size_t start = all.first / JN_STRIP * JN_STRIP;
    const size_t n_scores = jn_round_up(all.end, JN_STRIP) - start;
    const size_t n_rows = jn_round_up(b.n_rows, JN_TOKEN_TILE);
    for (size_t key = start; key < all.end; key += JN_STRIP) {
        j->key_product(&(jn_strip_product){
            s->queries, j->stride, n_rows, jn_key_strip(&j->kv, segment, b.kv_head, key), j->size,
            s->scores[0] + key, SCORE_STRIDE, s->short_queries, s->tile});
    }
    for (size_t row = 0; row < b.n_rows; row++) {
        const keys own = slots_in(segment, s->seen[row]);
        partial *p = &s->partials[row];
        for (size_t key = start; key < own.first; key++) {
            s->scores[row][key] = -INFINITY;
        }
        if (own.first < own.end) {
            p->total = kernels->exponentiate(s->scores[row] + start, own.end - start, n_scores,
                                             &p->largest);
        }
        if (j->rounds) {
            kernels->shorten(s->short_scores, 0, row, s->scores[row] + all.first,
                             all.end - all.first);
        }
    }
    const keys used = j->a->kv_type == JUNCO_KV_Q8 ? (keys){start, start + n_scores} : all;
    for (size_t i = 0; i < j->size; i += JN_STRIP) {
        j->value_product(&(jn_strip_product){
            s->scores[0] + used.first, SCORE_STRIDE, n_rows,
            jn_value_strip(&j->kv, segment, b.kv_head, i, used.first), used.end - used.first,
            s->values + i, j->stride, s->short_scores, s->tile});
    }
}

static void merge(const job *j, float *out, partial *merged, const float *values, partial p,
                  bool is_first)
{
    if (is_first) {
        memcpy(out, values, j->size * sizeof *out);
        *merged = p;
        return;
    }
    const bool is_larger = p.largest > merged->largest;
    const float shrink = expf(-fabsf(p.largest - merged->largest));
    const float keep = is_larger ? shrink : 1.0F;
    const float factor = is_larger ? 1.0F : shrink;
    j->cpu->kernels->blend(out, keep, values, factor, j->size);
    *merged =
        (partial){is_larger ? p.largest : merged->largest, merged->total * keep + p.total * factor};
}

static void finish_head(const job *j, size_t token, size_t head, partial merged)
{
    float *out = out_of(j, token, head);
    j->cpu->kernels->scale(out, out, 1.0F / merged.total, NULL, j->size);
    jn_kv_spread(&j->kv, out);
    if (j->a->shape->gated) {
        j->cpu->kernels->activate(out, JN_SIGMOID, jn_query_of(&j->kv, token, head) + j->size, out,
                                  j->size);
    }
}

static void do_block(const void *argument, size_t item, size_t thread)
{
    const job *j = argument;
    scratch *s = jn_cpu_scratch(j->cpu, thread);
    const block b = begin_block(j, item, s);
    for (size_t segment = s->seen[0].first / JN_SEGMENT_TOKENS;
         segment * JN_SEGMENT_TOKENS < s->seen[b.n_rows - 1].end; segment++) {
        attend_to_segment(j, b, segment, s);
        for (size_t row = 0; row < b.n_rows; row++) {
            const keys own = slots_in(segment, s->seen[row]);
            if (own.first < own.end) {
                merge(j, s->outs[row], &s->merged[row], s->values + row * j->stride,
                      s->partials[row], segment == s->seen[row].first / JN_SEGMENT_TOKENS);
            }
        }
    }
    for (size_t row = 0; row < b.n_rows; row++) {
        finish_head(j, token_of(j, b, row), head_of(j, b, row), s->merged[row]);
    }
}

/* The values follow it. */
static partial *saved_partial(const job *j, size_t head, size_t segment)
{
    const size_t bytes = sizeof(partial) + j->size * sizeof(float);
    return (partial *)((uint8_t *)j->cpu->partials.data + (head * j->n_segments + segment) * bytes);
}

static void do_segment(const void *argument, size_t item, size_t thread)
{
    const job *j = argument;
    scratch *s = jn_cpu_scratch(j->cpu, thread);
    const size_t n_blocks = j->n_blocks * j->a->shape->n_kv_heads;
    const block b = begin_block(j, item % n_blocks, s);
    attend_to_segment(j, b, j->first_segment + item / n_blocks, s);
    for (size_t row = 0; row < b.n_rows; row++) {
        partial *saved = saved_partial(j, head_of(j, b, row), item / n_blocks);
        *saved = s->partials[row];
        memcpy(saved + 1, s->values + row * j->stride, j->size * sizeof(float));
    }
}

static void merge_segments(const void *argument, size_t head, size_t thread)
{
    const job *j = argument;
    (void)thread;
    partial merged = {0};
    for (size_t segment = 0; segment < j->n_segments; segment++) {
        const partial *saved = saved_partial(j, head, segment);
        merge(j, out_of(j, 0, head), &merged, (const float *)(saved + 1), *saved, segment == 0);
    }
    finish_head(j, 0, head, merged);
}

static strip_fn *product_of(const job *j, bool of_keys)
{
    const jn_kernels *kernels = j->cpu->kernels;
    switch (j->a->kv_type) {
    case JUNCO_KV_Q8:
        return of_keys ? kernels->key_product_q8 : kernels->value_product_q8;
    case JUNCO_KV_F32:
        return j->rounds ? kernels->strip_product_rounded : kernels->strip_product_f32;
    default:
        return kernels->strip_product_f16;
    }
}

/* A draft's few rows are shared among the threads. A single token's segments are instead. */
static size_t count_block_rows(const job *j)
{
    const size_t n_wanted = jn_divide_up(jn_pool_size(j->cpu->pool), j->a->shape->n_kv_heads);
    const size_t n_rows = jn_divide_up(j->a->n_tokens * j->group, n_wanted);
    return j->a->n_tokens == 1 ? BLOCK_ROWS
                               : jn_min(jn_round_up(n_rows, JN_TOKEN_TILE), BLOCK_ROWS);
}

void jn_cpu_attend(const jn_cpu *cpu, const jn_op_attention *attention)
{
    const jn_attention_shape *shape = attention->shape;
    job j = {.cpu = cpu,
             .a = attention,
             .size = shape->head_size,
             .group = shape->n_heads / shape->n_kv_heads,
             .kv = jn_kv_of(cpu, attention)};
    j.rounds = attention->may_round && cpu->kernels->strip_product_rounded &&
               attention->kv_type == JUNCO_KV_F32 && j.size <= ROUNDED_HEAD_SIZE;
    j.key_product = product_of(&j, true);
    j.value_product = product_of(&j, false);
    j.block_rows = j.rounds ? ROUNDED_ROWS : count_block_rows(&j);
    j.stride = jn_round_up(j.size, JN_STRIP) + PADDING;
    j.n_blocks = jn_divide_up(attention->n_tokens * j.group, j.block_rows);
    jn_kv_take_in(&j.kv);
    if (!attention->q.data) {
        return;
    }
    const keys seen = seen_by(&j, 0);
    j.first_segment = seen.first / JN_SEGMENT_TOKENS;
    j.n_segments = jn_divide_up(seen.end, JN_SEGMENT_TOKENS) - j.first_segment;
    if (attention->n_tokens > 1 || j.n_segments == 1) {
        jn_pool_run(cpu->pool, do_block, &j, j.n_blocks * shape->n_kv_heads);
    } else {
        jn_pool_run(cpu->pool, do_segment, &j, j.n_blocks * shape->n_kv_heads * j.n_segments);
        jn_pool_run(cpu->pool, merge_segments, &j, shape->n_heads);
    }
}
