#include "models/parts.h"

#include <math.h>

typedef struct attention {
    jn_norm norm;   /* [d_model] */
    jn_weight q;    /* [n_heads * head_size, d_model], twice the rows if gated */
    jn_weight k, v; /* [n_kv_heads * head_size, d_model], unless it borrows a cache */
    jn_attention heads;
    bool stores; /* as it attends, and not only in JN_STAGE_CACHE */
    jn_branch branch;
} attention;

typedef struct mlp {
    jn_norm norm;       /* [d_model] */
    jn_weight gate, up; /* [d_ff, d_model] */
    jn_curve curve;
    jn_branch branch;
} mlp;

static jn_projection projection_of(const jn_branch *b)
{
    return b->norm.weights
               ? (jn_projection){.weight = &b->weight, .out = b->result}
               : (jn_projection){.weight = &b->weight, .out = JN_STREAM, .combine = JN_ADD};
}

static void end_branch(jn_ops *ops, const jn_branch *b)
{
    if (b->norm.weights) {
        jn_add_normed(ops, JN_STREAM, b->result, b->norm, b->stream_gain);
    }
}

void jn_run_branch(jn_ops *ops, const jn_branch *branch)
{
    jn_project_one(ops, branch->x, JN_NO_NORM, projection_of(branch));
    end_branch(ops, branch);
}

static void run_attention(jn_ops *ops, const void *weights, jn_stage stage)
{
    const attention *a = weights;
    const jn_projection qkv[] = {{.weight = &a->q, .out = a->heads.q},
                                 {.weight = &a->k, .out = a->heads.k},
                                 {.weight = &a->v, .out = a->heads.v}};
    if (stage == JN_STAGE_PROJECT) {
        jn_project(ops, JN_STREAM, a->norm, qkv, a->stores ? 3 : 1);
    } else if (stage == JN_STAGE_MIX) {
        jn_attend(ops, a->branch.x, &a->heads, JN_ATTEND | (a->stores ? JN_STORE : 0));
    } else if (stage == JN_STAGE_OUTPUT) {
        jn_run_branch(ops, &a->branch);
    } else {
        jn_project(ops, JN_STREAM, a->norm, qkv + 1, 2);
        jn_attend(ops, a->branch.x, &a->heads, JN_STORE);
    }
}

static void run_mlp(jn_ops *ops, const void *weights, jn_stage stage)
{
    const mlp *m = weights;
    const bool is_gated = m->gate.tensor != NULL;
    (void)stage;
    jn_feed_forward(ops, m->norm,
                    (jn_projection){is_gated ? &m->gate : &m->up, m->branch.x, JN_REPLACE, m->curve,
                                    is_gated ? &m->up : NULL},
                    projection_of(&m->branch));
    end_branch(ops, &m->branch);
}

jn_branch jn_load_branch(jn_loader *loader, const char *name, jn_activation x, jn_norm norm)
{
    const size_t d_model = loader->model->info.d_model;
    const jn_buffer other = x.buffer == JN_BUFFER_WIDE ? JN_BUFFER_MIXED : JN_BUFFER_WIDE;
    return (jn_branch){jn_load_matrix(loader, name, x.width, d_model), norm, 1, x,
                       jn_load_columns(loader, other, &(size_t){0}, norm.weights ? d_model : 0)};
}

static jn_norm load_post_norm(jn_loader *loader, const char *name, float gain)
{
    const size_t d_model = loader->model->info.d_model;
    float *weights = name ? jn_load_floats(loader, name, JN_REQUIRED, d_model, 1) : NULL;
    for (size_t i = 0; weights && i < d_model; i++) {
        weights[i] *= gain;
    }
    return (jn_norm){weights, loader->epsilon};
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

float *jn_load_rotary_speeds(jn_loader *loader, size_t n_pairs, size_t n_repeats, double base)
{
    const double scale = load_rotary_scale(loader);
    float *speeds = jn_load_memory(loader, n_pairs * n_repeats, sizeof *speeds);
    for (size_t i = 0; speeds && i < n_pairs * n_repeats; i++) {
        speeds[i] = (float)(pow(base, -(double)(i % n_pairs) / (double)n_pairs) / scale);
    }
    return speeds;
}

jn_attention_shape *jn_load_attention_shape(jn_loader *loader, jn_reach reach)
{
    static const struct {
        const char *key_length, *value_length, *rotary_size, *base;
    } names[] = {
        [JN_FULL] = {"attention.key_length", "attention.value_length", "rope.dimension_count",
                     "rope.freq_base"},
        [JN_SLIDING] = {"attention.key_length_swa", "attention.value_length_swa",
                        "rope.dimension_count_swa", "rope.freq_base_swa"},
    };
    jn_model *model = loader->model;
    jn_attention_shape *s = &model->attention[reach].shape;
    s->n_heads = jn_load_size(loader, "attention.head_count", JN_REQUIRED_SIZE, 1024);
    s->n_kv_heads = jn_load_size(loader, "attention.head_count_kv", s->n_heads, 1024);
    s->head_size = jn_load_size(loader, names[reach].key_length, model->info.d_model / s->n_heads,
                                JN_MAX_HEAD_SIZE);
    s->rotary_size = jn_load_size(loader, names[reach].rotary_size, s->head_size, s->head_size);
    s->rotary_run = s->rotary_size;
    s->score_scale = 1.0F / sqrtf((float)s->head_size);
    if (reach == JN_SLIDING) {
        s->window = jn_load_size(loader, "attention.sliding_window", JN_REQUIRED_SIZE,
                                 JUNCO_MAX_CONTEXT_TOKENS);
    }
    jn_load_check(loader, s->n_heads % s->n_kv_heads == 0, JUNCO_ERR_FORMAT,
                  "attention.head_count is not a multiple of attention.head_count_kv");
    jn_load_check(loader, s->rotary_size % 2 == 0, JUNCO_ERR_FORMAT, "rope.dimension_count is odd");
    jn_load_check(loader,
                  jn_load_size(loader, names[reach].value_length, s->head_size, JN_MAX_WIDTH) ==
                      s->head_size,
                  JUNCO_ERR_UNSUPPORTED, "the model's keys and values differ in length");

    const size_t n = s->rotary_size / 2;
    float *speeds =
        jn_load_rotary_speeds(loader, n, 1, jn_load_float(loader, names[reach].base, 1e4, 1, 1e15));
    const float *divisors =
        reach == JN_FULL ? jn_load_floats(loader, "rope_freqs.weight", JN_OPTIONAL, n, 1) : NULL;
    for (size_t i = 0; speeds && divisors && i < n; i++) {
        /* A huge divisor stops a pair, and would leave subnormal numbers, which are slow. */
        speeds[i] = divisors[i] > 1e20F ? 0 : speeds[i] / divisors[i];
    }
    model->attention[reach].rotary_speeds = speeds;
    return s;
}

static void load_keys_and_values(jn_loader *loader, attention *a, jn_attention_plan plan,
                                 size_t *used)
{
    const size_t d_model = loader->model->info.d_model;
    jn_attention_kind *kind = &loader->model->attention[plan.reach];
    const size_t size = kind->shape.head_size;
    const size_t width = kind->shape.n_kv_heads * size;
    a->k = jn_load_matrix(loader, "attn_k.weight", d_model, width);
    a->v = jn_load_matrix(loader, "attn_v.weight", d_model, width);
    a->k.bias = jn_load_floats(loader, "attn_k.bias", JN_OPTIONAL, width, 1);
    a->v.bias = jn_load_floats(loader, "attn_v.bias", JN_OPTIONAL, width, 1);
    a->heads.k_norm = jn_load_norm(loader, "attn_k_norm.weight", plan.head_norms, size);
    a->heads.v_norm = plan.norms_values ? jn_load_plain_norm(loader, size) : JN_NO_NORM;
    a->heads.k = jn_load_columns(loader, JN_BUFFER_WIDE, used, width);
    a->heads.v = jn_load_columns(loader, JN_BUFFER_WIDE, used, width);
    a->stores = !kind->shape.bidirectional;
    kind->n_caches++;
}

jn_part jn_load_attention(jn_loader *loader, jn_attention_plan plan)
{
    const jn_attention_kind *kind = &loader->model->attention[plan.reach];
    const jn_attention_shape *s = &kind->shape;
    const size_t d_model = loader->model->info.d_model;
    const size_t width = s->n_heads * s->head_size;
    const size_t q_width = s->gated ? 2 * width : width;
    attention *a = jn_load_memory(loader, 1, sizeof *a);
    if (!a) {
        return (jn_part){0};
    }
    size_t used = 0;
    a->norm =
        jn_load_norm(loader, plan.norm ? plan.norm : "attn_norm.weight", JN_REQUIRED, d_model);
    a->q = jn_load_matrix(loader, "attn_q.weight", d_model, q_width);
    a->q.bias = jn_load_floats(loader, "attn_q.bias", JN_OPTIONAL, q_width, 1);
    a->heads.q_norm = jn_load_norm(loader, "attn_q_norm.weight", plan.head_norms, s->head_size);
    a->heads.q = jn_load_columns(loader, JN_BUFFER_WIDE, &used, q_width);
    if (plan.borrows_cache) {
        jn_load_check(loader, kind->n_caches > 0, JUNCO_ERR_FORMAT,
                      "a layer shares a cache that no earlier layer fills");
        jn_load_ignore(loader, "attn_k.weight");
        jn_load_ignore(loader, "attn_v.weight");
        jn_load_ignore(loader, "attn_k_norm.weight");
    } else {
        load_keys_and_values(loader, a, plan, &used);
    }
    a->heads.reach = plan.reach;
    a->heads.cache = kind->n_caches - 1;
    a->branch = jn_load_branch(loader, plan.output ? plan.output : "attn_output.weight",
                               jn_load_columns(loader, JN_BUFFER_MIXED, &(size_t){0}, width),
                               load_post_norm(loader, plan.post_norm, 1));
    a->branch.weight.bias = jn_load_floats(loader, "attn_output.bias", JN_OPTIONAL, d_model, 1);
    return jn_load_part(loader, run_attention, a);
}

jn_mlp_plan jn_gated_mlp(jn_loader *loader, const char *norm)
{
    return (jn_mlp_plan){
        .norm = norm,
        .gate = "ffn_gate.weight",
        .up = "ffn_up.weight",
        .down = "ffn_down.weight",
        .gain = 1,
        .curve = JN_SILU,
        .width = jn_load_size(loader, "feed_forward_length", JN_REQUIRED_SIZE, JN_MAX_WIDTH)};
}

jn_part jn_load_mlp(jn_loader *loader, jn_mlp_plan plan)
{
    const size_t d_model = loader->model->info.d_model;
    mlp *m = jn_load_memory(loader, 1, sizeof *m);
    if (!m) {
        return (jn_part){0};
    }
    m->norm = jn_load_norm(loader, plan.norm, JN_REQUIRED, d_model);
    if (plan.gate) {
        m->gate = jn_load_matrix(loader, plan.gate, d_model, plan.width);
    }
    m->up = jn_load_matrix(loader, plan.up, d_model, plan.width);
    m->curve = plan.curve;
    m->branch = jn_load_branch(loader, plan.down,
                               jn_load_columns(loader, JN_BUFFER_WIDE, &(size_t){0}, plan.width),
                               load_post_norm(loader, plan.post_norm, plan.gain));
    return jn_load_part(loader, run_mlp, m);
}
