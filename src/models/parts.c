#include "models/parts.h"

#include <math.h>

typedef struct attention {
    jn_norm norm;           /* [d_model] */
    jn_weight q;            /* [n_heads * head_size, d_model], twice the rows if gated */
    jn_weight k, v;         /* [n_kv_heads * head_size, d_model] */
    jn_norm q_norm, k_norm; /* [head_size] */
    jn_weight output;       /* [d_model, n_heads * head_size] */
    jn_attention_inputs inputs;
    jn_activation mixed;
    size_t cache;
} attention;

typedef struct mlp {
    jn_norm norm;       /* [d_model] */
    jn_weight gate, up; /* [d_ff, d_model] */
    jn_weight down;     /* [d_model, d_ff] */
    jn_activation hidden;
} mlp;

static void run_attention(jn_ops *ops, const void *weights, jn_stage stage)
{
    const attention *a = weights;
    if (stage == JN_STAGE_PROJECT) {
        const jn_projection qkv[] = {
            {&a->q, a->inputs.q}, {&a->k, a->inputs.k}, {&a->v, a->inputs.v}};
        jn_project(ops, JN_STREAM, a->norm, qkv, 3);
    } else if (stage == JN_STAGE_MIX) {
        jn_attend(ops, a->mixed, &a->inputs, a->q_norm, a->k_norm, a->cache);
    } else {
        jn_project_add(ops, JN_STREAM, a->mixed, &a->output);
    }
}

static void run_mlp(jn_ops *ops, const void *weights, jn_stage stage)
{
    const mlp *m = weights;
    (void)stage;
    jn_project_gated(ops, m->hidden, JN_STREAM, m->norm, &m->gate, &m->up);
    jn_project_add(ops, JN_STREAM, m->hidden, &m->down);
}

/* What every angle is divided by. */
static double load_rotary_scale(jn_loader *loader)
{
    const jn_gguf_value *kind = jn_load_value(loader, "rope.scaling.type");
    jn_str name = jn_str_from("linear");
    if (kind && kind->kind == JN_GGUF_STRING && !kind->is_array) {
        const uint8_t *cursor = kind->data;
        name = jn_gguf_next_string(&cursor);
    }
    if (jn_str_is(name, "none")) {
        return 1;
    }
    jn_load_check(loader, jn_str_is(name, "linear"), JUNCO_ERR_UNSUPPORTED,
                  "the model stretches its context with YaRN or LongRoPE (rope.scaling.type)");
    const double old = jn_load_float(loader, "rope.scale_linear", 1, 0, 1e6);
    const double factor = jn_load_float(loader, "rope.scaling.factor", old, 0, 1e6);
    return factor > 0 ? factor : 1;
}

void jn_load_attention_shape(jn_loader *loader, bool rotates_neighbours, bool gated)
{
    jn_model *model = loader->model;
    jn_attention_shape *s = &model->attention;
    *s = (jn_attention_shape){.rotates_neighbours = rotates_neighbours, .gated = gated};
    s->n_heads = jn_load_size(loader, "attention.head_count", JN_REQUIRED_SIZE, 1024);
    s->n_kv_heads = jn_load_size(loader, "attention.head_count_kv", s->n_heads, 1024);
    s->head_size = jn_load_size(loader, "attention.key_length", model->info.d_model / s->n_heads,
                                JN_MAX_HEAD_SIZE);
    s->rotary_size = jn_load_size(loader, "rope.dimension_count", s->head_size, s->head_size);
    jn_load_check(loader, s->n_heads % s->n_kv_heads == 0, JUNCO_ERR_FORMAT,
                  "attention.head_count is not a multiple of attention.head_count_kv");
    jn_load_check(loader, s->rotary_size % 2 == 0, JUNCO_ERR_FORMAT, "rope.dimension_count is odd");
    jn_load_check(loader,
                  jn_load_size(loader, "attention.value_length", s->head_size, JN_MAX_WIDTH) ==
                      s->head_size,
                  JUNCO_ERR_UNSUPPORTED, "the model's keys and values differ in length");

    const size_t n = s->rotary_size / 2;
    const double base = jn_load_float(loader, "rope.freq_base", 1e4, 1, 1e15);
    const double scale = load_rotary_scale(loader);
    const float *divisors = jn_load_floats(loader, "rope_freqs.weight", JN_OPTIONAL, n, 1);
    float *speeds = jn_load_memory(loader, n, sizeof *speeds);
    for (size_t i = 0; speeds && i < n; i++) {
        speeds[i] =
            (float)(pow(base, -(double)i / (double)n) / scale) / (divisors ? divisors[i] : 1.0F);
    }
    model->rotary_speeds = speeds;
}

jn_part jn_load_attention(jn_loader *loader, jn_gguf_need head_norms)
{
    jn_model *model = loader->model;
    const jn_attention_shape *s = &model->attention;
    const size_t d_model = model->info.d_model;
    const size_t width = s->n_heads * s->head_size;
    const size_t q_width = s->gated ? 2 * width : width;
    const size_t kv_width = s->n_kv_heads * s->head_size;
    attention *a = jn_load_memory(loader, 1, sizeof *a);
    if (!a) {
        return (jn_part){0};
    }
    a->norm = jn_load_norm(loader, "attn_norm.weight", JN_REQUIRED, d_model);
    a->q = jn_load_matrix(loader, "attn_q.weight", d_model, q_width);
    a->k = jn_load_matrix(loader, "attn_k.weight", d_model, kv_width);
    a->v = jn_load_matrix(loader, "attn_v.weight", d_model, kv_width);
    a->output = jn_load_matrix(loader, "attn_output.weight", width, d_model);
    a->q.bias = jn_load_floats(loader, "attn_q.bias", JN_OPTIONAL, q_width, 1);
    a->k.bias = jn_load_floats(loader, "attn_k.bias", JN_OPTIONAL, kv_width, 1);
    a->v.bias = jn_load_floats(loader, "attn_v.bias", JN_OPTIONAL, kv_width, 1);
    a->output.bias = jn_load_floats(loader, "attn_output.bias", JN_OPTIONAL, d_model, 1);
    a->q_norm = jn_load_norm(loader, "attn_q_norm.weight", head_norms, s->head_size);
    a->k_norm = jn_load_norm(loader, "attn_k_norm.weight", head_norms, s->head_size);

    size_t used = 0;
    a->inputs.q = jn_load_columns(loader, JN_BUFFER_WIDE, &used, q_width);
    a->inputs.k = jn_load_columns(loader, JN_BUFFER_WIDE, &used, kv_width);
    a->inputs.v = jn_load_columns(loader, JN_BUFFER_WIDE, &used, kv_width);
    a->mixed = jn_load_columns(loader, JN_BUFFER_MIXED, &(size_t){0}, width);
    a->cache = model->n_caches++;
    return (jn_part){run_attention, a};
}

jn_part jn_load_mlp(jn_loader *loader, const char *norm_name)
{
    const size_t d_model = loader->model->info.d_model;
    const size_t d_ff = jn_load_size(loader, "feed_forward_length", JN_REQUIRED_SIZE, JN_MAX_WIDTH);
    mlp *m = jn_load_memory(loader, 1, sizeof *m);
    if (!m) {
        return (jn_part){0};
    }
    m->norm = jn_load_norm(loader, norm_name, JN_REQUIRED, d_model);
    m->gate = jn_load_matrix(loader, "ffn_gate.weight", d_model, d_ff);
    m->up = jn_load_matrix(loader, "ffn_up.weight", d_model, d_ff);
    m->down = jn_load_matrix(loader, "ffn_down.weight", d_ff, d_model);
    m->hidden = jn_load_columns(loader, JN_BUFFER_WIDE, &(size_t){0}, d_ff);
    return (jn_part){run_mlp, m};
}
