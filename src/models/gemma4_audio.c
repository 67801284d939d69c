/* Gemma 4's audio encoder, a conformer in which no token sees a later one. Each of the file's
 * blocks is three layers here: half an MLP; attention; and a convolution, half an MLP and a norm.
 */
#include "models/parts.h"

#include "base/sizes.h"

#include <math.h>

enum { LAYERS_PER_BLOCK = 3, SCORE_CAP = 50, MAX_AUDIO_WIDTH = 16384 };

/* ln(1 + e) / ln 2, which the reference multiplies keys by. */
static const double KEY_GAIN = 1.8946361239720118;

typedef struct attention {
    jn_norm norm;      /* [d_model] */
    jn_weight q, k, v; /* [d_model, d_model] */
    jn_nearby_attention nearby;
    jn_branch branch;
} attention;

typedef struct convolution {
    jn_norm norm;          /* [d_model] */
    jn_weight value, gate; /* [d_model, d_model]: the halves of one tensor */
    const float *taps;     /* [JN_NEARBY_TAPS, d_model] */
    jn_norm inner_norm;    /* [d_model] */
    jn_activation gated;
    size_t state;
    jn_branch branch;
} convolution;

typedef struct ends {
    jn_subsample_weights subsample;
    jn_weight entry;   /* [d_model, JN_SUBSAMPLE_OUTPUTS] */
    jn_weight widen;   /* [width, d_model], with a bias */
    jn_norm norm;      /* [width], of ones */
    jn_weight project; /* [the text's d_model, width] */
    jn_activation inputs, subsampled, widened, results;
} ends;

static void run_attention(jn_ops *ops, const void *weights, jn_stage stage)
{
    const attention *a = weights;
    if (stage == JN_STAGE_PROJECT) {
        const jn_projection qkv[] = {{.weight = &a->q, .out = a->nearby.q},
                                     {.weight = &a->k, .out = a->nearby.k},
                                     {.weight = &a->v, .out = a->nearby.v}};
        jn_project(ops, JN_STREAM, a->norm, qkv, 3);
    } else if (stage == JN_STAGE_MIX) {
        jn_attend_nearby(ops, a->branch.x, &a->nearby);
    } else {
        jn_run_branch(ops, &a->branch);
    }
}

static void run_convolution(jn_ops *ops, const void *weights, jn_stage stage)
{
    const convolution *c = weights;
    if (stage == JN_STAGE_PROJECT) {
        jn_project_one(ops, JN_STREAM, c->norm,
                       (jn_projection){&c->gate, c->gated, JN_REPLACE, JN_SIGMOID, &c->value});
    } else if (stage == JN_STAGE_MIX) {
        jn_convolve(ops, c->branch.x, c->gated, c->taps, c->inner_norm, c->state);
    } else {
        jn_run_branch(ops, &c->branch);
    }
}

static void run_norm(jn_ops *ops, const void *weights, jn_stage stage)
{
    (void)stage;
    jn_norm_stream(ops, *(const jn_norm *)weights);
}

static void run_entry(jn_ops *ops, const void *weights, jn_stage stage)
{
    const ends *e = weights;
    (void)stage;
    jn_subsample(ops, e->subsampled, e->inputs, &e->subsample);
    jn_project_one(ops, e->subsampled, JN_NO_NORM,
                   (jn_projection){.weight = &e->entry, .out = JN_STREAM});
}

static void run_exit(jn_ops *ops, const void *weights, jn_stage stage)
{
    const ends *e = weights;
    (void)stage;
    jn_project_one(ops, JN_STREAM, JN_NO_NORM,
                   (jn_projection){.weight = &e->widen, .out = e->widened});
    jn_project_one(ops, e->widened, e->norm,
                   (jn_projection){.weight = &e->project, .out = e->results});
}

/* Sines and then cosines of each distance. The keys' gain is moved to the queries, so these, which
 * are added to the keys, are divided by it. */
static const float *load_waves(jn_loader *loader)
{
    const size_t width = loader->model->info.d_model;
    const size_t n = width / 2;
    float *waves = jn_load_memory(loader, JN_NEARBY_KEYS * width, sizeof *waves);
    for (size_t i = 0; waves && i < n; i++) {
        const double speed = pow(1e4, -(double)i / (double)jn_max(1, n - 1));
        for (size_t distance = 0; distance < JN_NEARBY_KEYS; distance++) {
            waves[distance * width + i] = (float)(sin((double)distance * speed) / KEY_GAIN);
            waves[distance * width + n + i] = (float)(cos((double)distance * speed) / KEY_GAIN);
        }
    }
    return waves;
}

static jn_part load_attention(jn_loader *loader, size_t n_heads, const float *waves)
{
    const size_t width = loader->model->info.d_model;
    const size_t size = width / n_heads;
    attention *a = jn_load_memory(loader, 1, sizeof *a);
    if (!a) {
        return (jn_part){0};
    }
    a->norm = jn_load_norm(loader, "attn_pre_norm.weight", JN_REQUIRED, width);
    a->q = jn_load_matrix(loader, "attn_q.weight", width, width);
    a->k = jn_load_matrix(loader, "attn_k.weight", width, width);
    a->v = jn_load_matrix(loader, "attn_v.weight", width, width);
    float *gains = jn_load_floats(loader, "per_dim_scale.weight", JN_REQUIRED, size, 1);
    for (size_t i = 0; gains && i < size; i++) {
        gains[i] = (float)(gains[i] * KEY_GAIN / sqrt((double)size) / log(2));
    }
    a->nearby.weights = (jn_nearby_weights){n_heads, size, gains, SCORE_CAP};
    a->nearby.waves = waves;
    a->nearby.distances = jn_load_matrix(loader, "attn_k_rel.weight", width, width);
    a->nearby.state = jn_load_state(loader, JN_NEARBY_STATE_ROWS * width);

    size_t used = 0;
    a->nearby.q = jn_load_columns(loader, JN_BUFFER_WIDE, &used, width);
    a->nearby.k = jn_load_columns(loader, JN_BUFFER_WIDE, &used, width);
    a->nearby.v = jn_load_columns(loader, JN_BUFFER_WIDE, &used, width);
    a->branch = jn_load_branch(loader, "attn_out.weight",
                               jn_load_columns(loader, JN_BUFFER_MIXED, &(size_t){0}, width),
                               jn_load_norm(loader, "attn_post_norm.weight", JN_REQUIRED, width));
    return jn_load_part(loader, run_attention, a);
}

static jn_part load_convolution(jn_loader *loader)
{
    const size_t width = loader->model->info.d_model;
    convolution *c = jn_load_memory(loader, 1, sizeof *c);
    if (!c) {
        return (jn_part){0};
    }
    /* The file's names for the two norms are the checkpoint's, swapped. */
    c->norm = jn_load_norm(loader, "conv_norm.weight", JN_REQUIRED, width);
    c->inner_norm = jn_load_norm(loader, "norm_conv.weight", JN_REQUIRED, width);
    c->value = jn_load_matrix(loader, "conv_pw1.weight", width, 2 * width);
    c->value.n_rows = width;
    c->gate = c->value;
    c->gate.first_row = width;
    c->taps = jn_load_taps(loader, "conv_dw.weight", JN_NEARBY_TAPS, width);
    c->state = jn_load_state(loader, (JN_NEARBY_TAPS - 1) * width);
    c->gated = jn_load_columns(loader, JN_BUFFER_WIDE, &(size_t){0}, width);
    c->branch =
        jn_load_branch(loader, "conv_pw2.weight",
                       jn_load_columns(loader, JN_BUFFER_MIXED, &(size_t){0}, width), JN_NO_NORM);
    return jn_load_part(loader, run_convolution, c);
}

static jn_part load_half_mlp(jn_loader *loader, bool is_second)
{
    jn_mlp_plan plan = jn_gated_mlp(loader, is_second ? "ffn_norm_1.weight" : "ffn_norm.weight");
    plan.gate = NULL;
    plan.up = is_second ? "ffn_up_1.weight" : plan.up;
    plan.down = is_second ? "ffn_down_1.weight" : plan.down;
    plan.post_norm = is_second ? "ffn_post_norm_1.weight" : "ffn_post_norm.weight";
    plan.gain = 0.5F;
    return jn_load_mlp(loader, plan);
}

static jn_part load_final_norm(jn_loader *loader)
{
    jn_norm *norm = jn_load_memory(loader, 1, sizeof *norm);
    if (norm) {
        *norm = jn_load_norm(loader, "ln2.weight", JN_REQUIRED, loader->model->info.d_model);
    }
    return jn_load_part(loader, run_norm, norm);
}

/* The file has [out, in, time tap, frequency tap]. */
static const float *load_plane_taps(jn_loader *loader, const char *name, size_t n_in, size_t n_out)
{
    const size_t depth = 9 * n_in;
    const float *stored = jn_load_floats(loader, name, JN_REQUIRED, depth, n_out);
    float *taps = jn_load_memory(loader, depth * n_out, sizeof *taps);
    for (size_t out = 0; stored && taps && out < n_out; out++) {
        for (size_t i = 0; i < depth; i++) {
            const size_t at = (i % 3 * 3 + i / 3 % 3) * n_in + i / 9;
            taps[(out / 32 * depth + at) * 32 + out % 32] = stored[out * depth + i];
        }
    }
    return taps;
}

static void load_ends(jn_loader *loader, size_t n_results)
{
    const size_t d_model = loader->model->info.d_model;
    const jn_gguf_tensor *widen = jn_load_find(loader, "a.pre_encode.out.weight");
    const size_t width = widen ? jn_min(widen->dims[1], JN_MAX_WIDTH) : 1;
    ends *e = jn_load_memory(loader, 1, sizeof *e);
    if (!e) {
        return;
    }
    jn_subsample_weights *s = &e->subsample;
    s->taps[0] = load_plane_taps(loader, "a.conv1d.0.weight", 1, JN_SUBSAMPLE_FIRST);
    s->taps[1] =
        load_plane_taps(loader, "a.conv1d.1.weight", JN_SUBSAMPLE_FIRST, JN_SUBSAMPLE_SECOND);
    s->norms[0] = jn_load_norm(loader, "a.conv1d.0.norm.weight", JN_REQUIRED, JN_SUBSAMPLE_FIRST);
    s->norms[1] = jn_load_norm(loader, "a.conv1d.1.norm.weight", JN_REQUIRED, JN_SUBSAMPLE_SECOND);
    e->entry = jn_load_matrix(loader, "a.input_projection.weight", JN_SUBSAMPLE_OUTPUTS, d_model);
    e->widen = jn_load_matrix(loader, "a.pre_encode.out.weight", d_model, width);
    e->widen.bias = jn_load_floats(loader, "a.pre_encode.out.bias", JN_REQUIRED, width, 1);
    e->norm = jn_load_plain_norm(loader, width);
    e->project = jn_load_matrix(loader, "mm.a.input_projection.weight", width, n_results);

    e->inputs = jn_load_columns(loader, JN_BUFFER_WIDE, &(size_t){0}, JN_SUBSAMPLE_INPUTS);
    e->subsampled = jn_load_columns(loader, JN_BUFFER_MIXED, &(size_t){0}, JN_SUBSAMPLE_OUTPUTS);
    e->widened = jn_load_columns(loader, JN_BUFFER_MIXED, &(size_t){0}, width);
    e->results = jn_load_columns(loader, JN_BUFFER_WIDE, &(size_t){0}, n_results);
    loader->model->encoder = (jn_encoder_ends){.inputs = e->inputs,
                                               .entry = {.run = run_entry, .weights = e},
                                               .exit = {.run = run_exit, .weights = e},
                                               .results = e->results};
}

void jn_load_gemma4_audio(jn_loader *loader, size_t n_results)
{
    jn_model *model = loader->model;
    const size_t n_blocks = model->info.n_layers;
    const size_t d_model = model->info.d_model;
    const size_t n_heads = jn_load_size(loader, "attention.head_count", JN_REQUIRED_SIZE, 1024);
    jn_load_check(loader, d_model % n_heads == 0 && d_model % 2 == 0 && d_model <= MAX_AUDIO_WIDTH,
                  JUNCO_ERR_FORMAT, "the audio encoder's heads do not divide its width");
    jn_load_check(
        loader, jn_load_size(loader, "num_mel_bins", JN_SUBSAMPLE_BINS, 1024) == JN_SUBSAMPLE_BINS,
        JUNCO_ERR_UNSUPPORTED, "the audio encoder does not take 128 mel bins");
    loader->epsilon = 1e-6F; /* early files state another, wrongly */
    load_ends(loader, n_results);
    const float *waves = load_waves(loader);
    model->info.n_layers = LAYERS_PER_BLOCK * n_blocks;
    model->layers = jn_load_memory(loader, model->info.n_layers, sizeof *model->layers);
    for (loader->layer = 0; model->layers && (size_t)loader->layer < n_blocks; loader->layer++) {
        jn_layer *three = model->layers + (size_t)loader->layer * LAYERS_PER_BLOCK;
        three[0].mlp = load_half_mlp(loader, false);
        three[1].mixer = load_attention(loader, n_heads, waves);
        three[2].mixer = load_convolution(loader);
        three[2].mlp = load_half_mlp(loader, true);
        three[2].tail = load_final_norm(loader);
    }
}
