/* Attention and the delta rule, against the plain C tier, which takes each sequence whole. The
 * subject takes it in steps, and leaves some to the plain tier, so each carries on from the other's
 * cache or state. */
#include "vulkan/check/check.h"

#include "backends/cpu/cpu.h"
#include "base/array.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_STEPS = 8, MAX_SEGMENTS = 40 };

typedef struct step {
    size_t n_tokens;
    /* Who does what: the subject all, the plain tier all, the subject in two operations, the plain
     * tier storing and the subject attending, or the subject storing and nobody attending. */
    enum { SUBJECT, PLAIN, APART, BORROWED, STORED } way;
} step;

typedef struct story {
    const char *name;
    jn_attention_shape shape;
    bool has_norms;
    size_t n_ring_segments; /* 0 for as many as it takes */
    step steps[MAX_STEPS];
} story;

/* Shapes: heads, KV heads, size, rotary size and run, scale, window, bidirectional, gated. */
static const story STORIES[] = {
    {"grouped and gated",
     {6, 2, 64, 16, 16, 0.3F, 0, false, true},
     true,
     0,
     {{3, SUBJECT},
      {1, SUBJECT},
      {2, PLAIN},
      {243, STORED},
      {21, SUBJECT},
      {1, PLAIN},
      {1, SUBJECT},
      {5, BORROWED}}},
    {"interleaved",
     {3, 3, 46, 46, 2, 1, 0, false, false},
     false,
     0,
     {{1, SUBJECT}, {33, APART}, {1, PLAIN}, {1, APART}, {6, SUBJECT}}},
    {"unrotated",
     {5, 1, 7, 0, 0, 2, 0, false, false},
     false,
     0,
     {{9, SUBJECT}, {2, PLAIN}, {1, SUBJECT}}},
    {"large heads",
     {2, 1, 512, 128, 128, 0.1F, 0, false, false},
     true,
     0,
     {{254, STORED}, {5, SUBJECT}, {1, PLAIN}, {1, SUBJECT}}},
    {"ragged large heads",
     {1, 1, 300, 300, 300, 0.1F, 0, false, true},
     true,
     0,
     {{11, SUBJECT}, {1, PLAIN}, {1, SUBJECT}}},
    {"sliding ring",
     {2, 1, 96, 96, 96, 0.2F, 70, false, false},
     true,
     2,
     {{250, STORED},
      {90, SUBJECT},
      {171, STORED},
      {1, SUBJECT},
      {1, SUBJECT},
      {60, PLAIN},
      {20, SUBJECT},
      {1, BORROWED}}},
    {"bidirectional",
     {2, 2, 24, 24, 12, 0.5F, 0, true, false},
     true,
     0,
     {{200, APART}, {70, BORROWED}, {1, APART}, {6, PLAIN}}},
    /* Where the scratch is small, it takes slices, and each segment continues the last. */
    {"many at once",
     {8, 2, 32, 32, 32, 0.6F, 150, false, true},
     true,
     0,
     {{30, PLAIN}, {600, SUBJECT}, {1, PLAIN}}},
    {"long",
     {8, 1, 32, 32, 32, 0.6F, 0, false, false},
     true,
     0,
     {{9000, STORED}, {1, SUBJECT}, {3, SUBJECT}, {1, PLAIN}}},
};

static size_t count_tokens(const step *steps)
{
    size_t n = 0;
    for (size_t i = 0; i < MAX_STEPS; i++) {
        n += steps[i].n_tokens;
    }
    return n;
}

static jn_rows from(jn_rows rows, size_t first)
{
    return (jn_rows){jn_row(rows, first), rows.stride};
}

static void attend(jn_device *device, jn_op_attention a, size_t first, size_t n_tokens, bool stores,
                   bool attends)
{
    a.q = attends ? from(a.q, first) : (jn_rows){0};
    a.k = stores ? from(a.k, first) : (jn_rows){0};
    a.v = stores ? from(a.v, first) : (jn_rows){0};
    a.rotations = from(a.rotations, first);
    a.out = from(a.out, first);
    a.n_before = first;
    a.n_tokens = n_tokens;
    begin(device, (jn_demands){n_tokens, a.n_positions, 0, a.shape, NULL, a.kv_type});
    device->table->attend(device, &a);
    finish(device);
}

/* Bidirectional attention stores everything in one pass, and attends in the next. */
static void take_steps(const subject *s, const step *steps, jn_op_attention a, bool stores,
                       bool attends)
{
    size_t first = 0;
    for (const step *t = steps; t < steps + MAX_STEPS && t->n_tokens; first += t++->n_tokens) {
        jn_device *storer = t->way == PLAIN || t->way == BORROWED ? s->plain : s->device;
        if (t->way == SUBJECT || t->way == PLAIN) {
            attend(storer, a, first, t->n_tokens, stores, attends);
            continue;
        }
        if (stores) {
            attend(storer, a, first, t->n_tokens, true, false);
        }
        if (attends && t->way != STORED) {
            attend(s->device, a, first, t->n_tokens, false, true);
        }
    }
}

/* The layer is the second in each segment. What it has not stored is NaN. */
static void make_segments(jn_device *device, jn_op_attention *a, jn_pages *segments, size_t count)
{
    a->offset = jn_cpu_segment_bytes(a->shape, a->kv_type);
    a->segments = segments;
    a->n_segments = count;
    for (size_t i = 0; i < count; i++) {
        segments[i] = make_pages(device, 2 * a->offset);
        memset(segments[i].data, 0xFF, 2 * a->offset);
    }
}

static void try_attention(const subject *s, const story *y, junco_kv_type kv_type)
{
    const jn_attention_shape *shape = &y->shape;
    const size_t n = count_tokens(y->steps);
    const size_t size = shape->head_size;
    const size_t n_pairs = shape->rotary_size / 2;
    const operand q = make_operand(s, n, shape->n_heads * size * (shape->gated ? 2 : 1), 1, 1);
    const operand k = make_operand(s, n, shape->n_kv_heads * size, 2, 1);
    const operand v = make_operand(s, n, shape->n_kv_heads * size, 0, 1);
    const operand rotations = make_operand(s, n, shape->rotary_size, 3, 3);
    const operand out = make_operand(s, n, shape->n_heads * size, 1, 0.1F);
    for (size_t t = 0; t < n; t++) {
        float *row = jn_row(rotations.expected, t);
        for (size_t i = 0; i < n_pairs; i++) {
            row[n_pairs + i] = sinf(row[i]);
            row[i] = cosf(row[i]);
        }
        memcpy(jn_row(rotations.actual, t), row, shape->rotary_size * sizeof *row);
    }
    jn_op_attention a = {.shape = shape,
                         .q = q.expected,
                         .k = k.expected,
                         .v = v.expected,
                         .rotations = rotations.expected,
                         .out = out.expected,
                         .n_positions = n,
                         .kv_type = kv_type};
    if (y->has_norms) {
        a.q_norm = (jn_norm){make_constant(size, 1, 0.5F), 0.01F};
        a.k_norm = (jn_norm){make_constant(size, 1, 0.5F), 0.02F};
        a.v_norm = (jn_norm){shape->gated ? NULL : make_constant(size, 1, 0.5F), 0.03F};
    }
    jn_pages segments[MAX_SEGMENTS];
    const size_t n_segments = jn_divide_up(n, JN_SEGMENT_TOKENS);
    make_segments(NULL, &a, segments, n_segments);
    attend(s->plain, a, 0, n, true, false);
    take_steps(&(subject){.device = s->plain, .plain = s->plain}, y->steps, a, false, true);

    a.q = q.actual;
    a.k = k.actual;
    a.v = v.actual;
    a.rotations = rotations.actual;
    a.out = out.actual;
    make_segments(s->device, &a, segments, y->n_ring_segments ? y->n_ring_segments : n_segments);
    take_steps(s, y->steps, a, true, !shape->bidirectional);
    if (shape->bidirectional) {
        take_steps(s, y->steps, a, false, true);
    }
    const kind what = kv_type == JUNCO_KV_Q8    ? ATTENTION_Q8
                      : kv_type == JUNCO_KV_F32 ? ATTENTION_F32
                                                : ATTENTION_F16;
    char name[64];
    snprintf(name, sizeof name, "attention, %s, cache type %d", y->name, (int)kv_type);
    expect_close(name, what, out);
    const uint8_t *neighbour = segments[0].data;
    expect("the layer before is left alone",
           neighbour[0] == 0xFF && !memcmp(neighbour, neighbour + 1, a.offset - 1));
    release(s);
}

void check_attention(const subject *s)
{
    static const junco_kv_type types[] = {JUNCO_KV_F16, JUNCO_KV_F32, JUNCO_KV_Q8};
    for (size_t i = 0; i < JN_COUNT(STORIES); i++) {
        for (size_t t = 0; t < (s->is_brief ? 1 : JN_COUNT(types)); t++) {
            try_attention(s, &STORIES[i], types[t]);
        }
    }
}

static void recur(jn_device *device, jn_op_delta d, size_t first, size_t n_tokens)
{
    d.qkv = from(d.qkv, first);
    d.gate = from(d.gate, first);
    d.alpha = from(d.alpha, first);
    d.beta = from(d.beta, first);
    d.out = from(d.out, first);
    d.n_tokens = n_tokens;
    begin(device, (jn_demands){.n_tokens = n_tokens, .delta = d.shape});
    device->table->delta_rule(device, &d);
    finish(device);
}

static void try_delta_rule(const subject *s, jn_delta_shape shape, size_t longest)
{
    const step steps[MAX_STEPS] = {{1, SUBJECT}, {2, SUBJECT}, {3, PLAIN},   {longest, SUBJECT},
                                   {1, PLAIN},   {1, SUBJECT}, {5, SUBJECT}, {2, PLAIN}};
    const size_t n = count_tokens(steps);
    const size_t n_heads = shape.n_value_heads;
    const size_t n_channels = jn_delta_channels(&shape);
    const jn_delta_weights weights = {make_constant(JN_CONVOLUTION_TAPS * n_channels, 0, 1),
                                      make_constant(n_heads, -1, 0.9F),
                                      make_constant(n_heads, -3, 1),
                                      {make_constant(shape.head_size, 1, 0.5F), 1e-4F}};
    const operand qkv = make_operand(s, n, n_channels, 1, 1);
    const operand gate = make_operand(s, n, n_heads * shape.head_size, 2, 3);
    const operand alpha = make_operand(s, n, n_heads, 3, 5);
    const operand beta = make_operand(s, n, n_heads, 0, 3);
    const operand out = make_operand(s, n, n_heads * shape.head_size, 1, 1);
    const operand state = make_operand(s, 1, jn_delta_state_floats(&shape), 5, 0);
    jn_row(alpha.actual, 1)[0] = jn_row(alpha.expected, 1)[0] = 200; /* whose exp() overflows */
    recur(s->plain,
          (jn_op_delta){&shape,
                        &weights,
                        qkv.expected,
                        gate.expected,
                        alpha.expected,
                        beta.expected,
                        out.expected,
                        0,
                        state.expected.data,
                        {0}},
          0, n);
    const jn_op_delta d = {&shape,      &weights,   qkv.actual, gate.actual,       alpha.actual,
                           beta.actual, out.actual, 0,          state.actual.data, {0}};
    for (size_t i = 0, first = 0; i < MAX_STEPS; first += steps[i++].n_tokens) {
        recur(steps[i].way == PLAIN ? s->plain : s->device, d, first, steps[i].n_tokens);
    }
    expect_close("the delta rule's result", DELTA_RULE, out);
    expect_close("the delta rule's state", DELTA_RULE, state);
    release(s);
}

void check_delta_rule(const subject *s)
{
    try_delta_rule(s, (jn_delta_shape){1, 3, 32}, 259);
    if (!s->is_brief) {
        try_delta_rule(s, (jn_delta_shape){2, 4, 128}, 22);
        try_delta_rule(s, (jn_delta_shape){3, 3, 96}, 7);
        try_delta_rule(s, (jn_delta_shape){1, 1, 256}, 4);
    }
}
