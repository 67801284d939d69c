/* Qwen3.5 dense. Every fourth layer has gated attention, and the others the gated delta rule.
 * docs/models.md has the mathematics and the file's layout. */
#include "models/parts.h"

typedef struct delta_net {
    jn_norm norm;          /* [d_model] */
    jn_weight qkv;         /* [channels, d_model] */
    jn_weight gate;        /* [n_value_heads * head_size, d_model] */
    jn_weight alpha, beta; /* [n_value_heads, d_model] */
    jn_delta_weights rule;
    jn_delta_inputs inputs;
    size_t state;
    jn_branch branch;
} delta_net;

static void run_delta_net(jn_ops *ops, const void *weights, jn_stage stage)
{
    const delta_net *d = weights;
    if (stage == JN_STAGE_PROJECT || stage == JN_STAGE_CACHE) {
        const jn_projection inputs[] = {{.weight = &d->qkv, .out = d->inputs.qkv},
                                        {.weight = &d->gate, .out = d->inputs.gate},
                                        {.weight = &d->alpha, .out = d->inputs.alpha},
                                        {.weight = &d->beta, .out = d->inputs.beta}};
        jn_project(ops, JN_STREAM, d->norm, inputs, 4);
    }
    if (stage == JN_STAGE_MIX || stage == JN_STAGE_CACHE) {
        jn_delta_rule(ops, d->branch.x, &d->inputs, &d->rule, d->state);
    }
    if (stage == JN_STAGE_OUTPUT) {
        jn_run_branch(ops, &d->branch);
    }
}

static jn_part load_delta_net(jn_loader *loader)
{
    jn_model *model = loader->model;
    const size_t d_model = model->info.d_model;
    const size_t n_heads = model->delta.n_value_heads;
    const size_t width = n_heads * model->delta.head_size;
    const size_t n_channels = jn_delta_channels(&model->delta);
    delta_net *d = jn_load_memory(loader, 1, sizeof *d);
    if (!d) {
        return (jn_part){0};
    }
    const char *bias_name =
        jn_load_find(loader, "ssm_dt") ? "ssm_dt" : "ssm_dt.bias"; /* Ollama's */
    d->norm = jn_load_norm(loader, "attn_norm.weight", JN_REQUIRED, d_model);
    d->qkv = jn_load_matrix(loader, "attn_qkv.weight", d_model, n_channels);
    d->gate = jn_load_matrix(loader, "attn_gate.weight", d_model, width);
    d->alpha = jn_load_matrix(loader, "ssm_alpha.weight", d_model, n_heads);
    d->beta = jn_load_matrix(loader, "ssm_beta.weight", d_model, n_heads);
    d->rule.taps = jn_load_taps(loader, "ssm_conv1d.weight", JN_CONVOLUTION_TAPS, n_channels);
    d->rule.decay_rate = jn_load_floats(loader, "ssm_a", JN_REQUIRED, n_heads, 1);
    d->rule.decay_bias = jn_load_floats(loader, bias_name, JN_REQUIRED, n_heads, 1);
    d->rule.norm = jn_load_norm(loader, "ssm_norm.weight", JN_REQUIRED, model->delta.head_size);

    size_t used = 0;
    d->inputs.qkv = jn_load_columns(loader, JN_BUFFER_WIDE, &used, n_channels);
    d->inputs.gate = jn_load_columns(loader, JN_BUFFER_WIDE, &used, width);
    d->inputs.alpha = jn_load_columns(loader, JN_BUFFER_WIDE, &used, n_heads);
    d->inputs.beta = jn_load_columns(loader, JN_BUFFER_WIDE, &used, n_heads);
    d->branch =
        jn_load_branch(loader, "ssm_out.weight",
                       jn_load_columns(loader, JN_BUFFER_MIXED, &(size_t){0}, width), JN_NO_NORM);
    d->state = jn_load_state(loader, jn_delta_state_floats(&model->delta));
    jn_part part = jn_load_part(loader, run_delta_net, d);
    part.rule = &d->rule;
    return part;
}

static void load_delta_shape(jn_loader *loader)
{
    jn_delta_shape *s = &loader->model->delta;
    s->n_key_heads = jn_load_size(loader, "ssm.group_count", JN_REQUIRED_SIZE, 256);
    s->n_value_heads = jn_load_size(loader, "ssm.time_step_rank", JN_REQUIRED_SIZE, 256);
    s->head_size = jn_load_size(loader, "ssm.state_size", JN_REQUIRED_SIZE, JN_MAX_DELTA_HEAD_SIZE);
    const size_t width = s->n_value_heads * s->head_size;
    jn_load_check(loader, s->n_value_heads % s->n_key_heads == 0, JUNCO_ERR_FORMAT,
                  "ssm.time_step_rank is not a multiple of ssm.group_count");
    jn_load_check(loader,
                  jn_load_size(loader, "ssm.inner_size", width, JN_MAX_WIDTH) == width &&
                      s->head_size % 32 == 0,
                  JUNCO_ERR_UNSUPPORTED,
                  "the delta rule's heads are not square, with a multiple of 32 a side");
    jn_load_check(loader,
                  jn_load_size(loader, "ssm.conv_kernel", JN_CONVOLUTION_TAPS, JN_MAX_WIDTH) ==
                      JN_CONVOLUTION_TAPS,
                  JUNCO_ERR_UNSUPPORTED, "ssm.conv_kernel is not 4");
    const jn_gguf_value *reordered = jn_load_value(loader, "ssm.v_head_reordered");
    int64_t is_reordered = 1;
    if (reordered && reordered->count == 1) {
        (void)jn_gguf_int_at(reordered, 0, &is_reordered);
    }
    jn_load_check(
        loader, is_reordered || s->n_value_heads == s->n_key_heads, JUNCO_ERR_UNSUPPORTED,
        "the file keeps its value heads in the checkpoint's order (ssm.v_head_reordered)");
}

typedef struct joiner {
    jn_norm token_norm, state_norm; /* [d_model] */
    jn_weight weight;               /* [d_model, 2 * d_model] */
} joiner;

static void run_joiner(jn_ops *ops, const void *weights, jn_stage stage)
{
    const joiner *j = weights;
    const size_t d_model = j->weight.n_rows;
    (void)stage;
    jn_norm_in_place(ops, (jn_activation){JN_BUFFER_INPUT, 0, d_model}, j->token_norm);
    jn_norm_in_place(ops, (jn_activation){JN_BUFFER_INPUT, d_model, d_model}, j->state_norm);
    jn_project_one(ops, JN_INPUT, JN_NO_NORM,
                   (jn_projection){.weight = &j->weight, .out = JN_STREAM});
}

void jn_load_qwen35_mtp(jn_loader *loader)
{
    jn_model *model = loader->model;
    const size_t d_model = model->info.d_model;
    joiner *j = jn_load_memory(loader, 1, sizeof *j);
    if (!j) {
        return;
    }
    j->token_norm = jn_load_norm(loader, "nextn.enorm.weight", JN_REQUIRED, d_model);
    j->state_norm = jn_load_norm(loader, "nextn.hnorm.weight", JN_REQUIRED, d_model);
    j->weight = jn_load_matrix(loader, "nextn.eh_proj.weight", 2 * d_model, d_model);
    model->joiner = jn_load_part(loader, run_joiner, j);
    model->layers->mixer = jn_load_attention(
        loader, (jn_attention_plan){.head_norms = JN_REQUIRED, .reach = JN_SLIDING});
    model->layers->mlp = jn_load_mlp(loader, jn_gated_mlp(loader, "post_attention_norm.weight"));
    model->head_norm = jn_load_norm(loader, "nextn.shared_head_norm.weight", JN_REQUIRED, d_model);
}

void jn_load_qwen35(jn_loader *loader)
{
    jn_model *model = loader->model;
    jn_load_attention_shape(loader, JN_FULL)->gated = true;
    load_delta_shape(loader);
    const size_t interval = jn_load_size(loader, "full_attention_interval", 4, JN_MAX_WIDTH);
    for (loader->layer = 0; (size_t)loader->layer < model->info.n_layers; loader->layer++) {
        jn_layer *layer = &model->layers[loader->layer];
        const bool attends = ((size_t)loader->layer + 1) % interval == 0;
        layer->mixer =
            attends ? jn_load_attention(loader, (jn_attention_plan){.head_norms = JN_REQUIRED})
                    : load_delta_net(loader);
        /* The norm is of the MLP's input, despite its name. */
        layer->mlp = jn_load_mlp(loader, jn_gated_mlp(loader, "post_attention_norm.weight"));
    }
}
