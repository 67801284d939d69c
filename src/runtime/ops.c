/* Turns the handles that a model passes into addresses, and runs each operation on the CPU. */
#include "runtime/chunk.h"

#include "formats/blocks.h"

jn_rows jn_rows_of(const jn_ops *ops, jn_activation activation)
{
    const size_t stride = ops->memory->strides[activation.buffer];
    const size_t first = activation.buffer < JN_BUFFER_WIDE ? ops->first : 0;
    float *data = ops->memory->buffers[activation.buffer].data;
    return (jn_rows){data + first * stride + activation.offset, stride};
}

size_t jn_row_bytes(const jn_weight *weight)
{
    const jn_type_info *type = jn_type_find(weight->tensor->type);
    return weight->n_columns / type->block_values * type->block_bytes;
}

/* The one place where a weight's bytes are found. */
static jn_matrix acquire(const jn_ops *ops, const jn_weight *weight)
{
    const size_t row_bytes = jn_row_bytes(weight);
    const size_t offset = weight->first_row * row_bytes;
    const uint8_t *data = weight->tensor->data + offset;
    for (size_t i = 0; ops->slot && i < ops->unit->n_extents; i++) {
        const jn_extent *e = &ops->unit->extents[i];
        if (e->tensor == weight->tensor && !e->is_resident) {
            data = ops->slot + e->place + (offset - e->offset);
        }
    }
    return (jn_matrix){.data = data,
                       .type = (jn_type)weight->tensor->type,
                       .n_rows = weight->n_rows,
                       .n_columns = weight->n_columns,
                       .row_bytes = row_bytes,
                       .bias = weight->bias,
                       .clips = weight->clips};
}

static size_t count_tokens(const jn_ops *ops)
{
    return ops->end - ops->first;
}

static float *state_at(const jn_ops *ops, size_t offset)
{
    return (float *)ops->memory->states.data + offset;
}

const jn_part *jn_part_of_unit(const jn_model *model, size_t unit)
{
    const jn_layer *layer = &model->layers[unit / JN_LAYER_UNITS];
    const jn_part *const parts[JN_LAYER_UNITS] = {&layer->mixer, &layer->mlp, &layer->tail};
    return parts[unit % JN_LAYER_UNITS];
}

void jn_run_mixer(jn_ops *ops, const jn_part *part)
{
    for (jn_stage stage = JN_STAGE_PROJECT; part->run && stage <= JN_STAGE_OUTPUT; stage++) {
        part->run(ops, part->weights, stage);
    }
}

void jn_run_part(jn_ops *ops, const jn_part *part)
{
    if (part->run) {
        part->run(ops, part->weights, JN_STAGE_WHOLE);
    }
}

void jn_run_layer(jn_ops *ops, const jn_layer *layer)
{
    jn_run_mixer(ops, &layer->mixer);
    jn_run_part(ops, &layer->mlp);
    jn_run_part(ops, &layer->tail);
}

static jn_cpu_input input_of(const jn_ops *ops, jn_activation x, jn_norm norm)
{
    return (jn_cpu_input){jn_rows_of(ops, x), count_tokens(ops), norm, ops->model->may_round};
}

static void project_together(jn_ops *ops, jn_activation x, jn_norm norm,
                             const jn_projection *projections, size_t n_projections)
{
    jn_matrix matrices[JN_MAX_PROJECTIONS][2];
    jn_cpu_product products[JN_MAX_PROJECTIONS];
    for (size_t i = 0; i < n_projections; i++) {
        const jn_projection *p = &projections[i];
        matrices[i][0] = acquire(ops, p->weight);
        matrices[i][1] = p->times ? acquire(ops, p->times) : (jn_matrix){0};
        products[i] = (jn_cpu_product){.weights = &matrices[i][0],
                                       .times = p->times ? &matrices[i][1] : NULL,
                                       .curve = p->curve,
                                       .combine = p->combine,
                                       .out = jn_rows_of(ops, p->out)};
    }
    jn_cpu_project(ops->cpu, input_of(ops, x, norm), products, n_projections);
}

static bool clip_alike(const jn_weight *a, const jn_weight *b)
{
    if (!a->clips || !b->clips) {
        return a->clips == b->clips;
    }
    return a->clips->input.low == b->clips->input.low &&
           a->clips->input.high == b->clips->input.high;
}

/* Matrices can share the work on their input only if they clip it alike. */
void jn_project(jn_ops *ops, jn_activation x, jn_norm norm, const jn_projection *projections,
                size_t n_projections)
{
    bool alike = true;
    for (const jn_projection *p = projections; p < projections + n_projections; p++) {
        alike = alike && clip_alike(p->weight, projections->weight) &&
                (!p->times || clip_alike(p->times, projections->weight));
    }
    if (alike) {
        project_together(ops, x, norm, projections, n_projections);
        return;
    }
    for (size_t i = 0; i < n_projections; i++) {
        jn_projection p = projections[i];
        if (p.times) {
            project_together(ops, x, norm, &(jn_projection){.weight = p.times, .out = p.out}, 1);
            p.times = NULL;
            p.combine = JN_MULTIPLY;
        }
        project_together(ops, x, norm, &p, 1);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the product writes to it. */
void jn_head(jn_ops *ops, const jn_weight *rows, float *logits)
{
    const jn_model *model = ops->model;
    const jn_matrix matrix = acquire(ops, rows);
    const jn_cpu_product product = {.weights = &matrix,
                                    .cap = model->logit_cap,
                                    .out = {logits + rows->first_row, model->info.n_vocab}};
    jn_cpu_project(ops->cpu, input_of(ops, JN_STREAM, model->head_norm), &product, 1);
}

void jn_norm_stream(jn_ops *ops, jn_norm norm)
{
    jn_cpu_normalize(ops->cpu, jn_rows_of(ops, JN_STREAM), count_tokens(ops),
                     ops->model->info.d_model, norm);
}

void jn_add_normed(jn_ops *ops, jn_activation out, jn_activation x, jn_norm norm, float factor)
{
    jn_cpu_add_normed(ops->cpu, jn_rows_of(ops, out), jn_rows_of(ops, x), count_tokens(ops),
                      x.width, norm, factor);
}

void jn_look_up(jn_ops *ops, jn_activation out, size_t slice, float factor)
{
    const jn_weight *table = &ops->model->layer_table;
    const size_t row_bytes = jn_row_bytes(table);
    const size_t slice_bytes = row_bytes / (table->n_columns / out.width);
    const uint8_t *rows = ops->memory->layer_rows.data;
    for (size_t t = 0; t < count_tokens(ops); t++) {
        float *row = jn_row(jn_rows_of(ops, out), t);
        jn_dequantize(row, (jn_type)table->tensor->type,
                      rows + (ops->first + t) * row_bytes + slice * slice_bytes, out.width);
        ops->cpu->kernels->scale(row, row, factor, NULL, out.width);
    }
}

void jn_attend(jn_ops *ops, jn_activation out, const jn_attention *attention, unsigned steps)
{
    const jn_run_memory *memory = ops->memory;
    const jn_attention_shape *shape = &ops->model->attention[attention->reach].shape;
    float *rotations = memory->rotations[attention->reach].data;
    const jn_cpu_attention work = {
        .shape = shape,
        .q = steps & JN_ATTEND ? jn_rows_of(ops, attention->q) : (jn_rows){0},
        .k = steps & JN_STORE ? jn_rows_of(ops, attention->k) : (jn_rows){0},
        .v = steps & JN_STORE ? jn_rows_of(ops, attention->v) : (jn_rows){0},
        .q_norm = attention->q_norm,
        .k_norm = attention->k_norm,
        .v_norm = attention->v_norm,
        .rotations = {rotations + ops->first * shape->rotary_size, shape->rotary_size},
        .out = jn_rows_of(ops, out),
        .n_tokens = count_tokens(ops),
        .n_before = ops->n_before + ops->first,
        .n_positions = ops->n_before + ops->n_span,
        .segments = memory->segments[attention->reach].items,
        .n_segments = memory->segments[attention->reach].count,
        .offset = attention->cache * jn_cpu_segment_bytes(shape, memory->kv_type),
        .kv_type = memory->kv_type,
        .may_round = ops->model->may_round,
    };
    jn_cpu_attend(ops->cpu, &work);
}

void jn_delta_rule(jn_ops *ops, jn_activation out, const jn_delta_inputs *inputs,
                   const jn_delta_weights *weights, size_t state)
{
    const jn_cpu_delta delta = {
        .shape = &ops->model->delta,
        .weights = weights,
        .qkv = jn_rows_of(ops, inputs->qkv),
        .gate = jn_rows_of(ops, inputs->gate),
        .alpha = jn_rows_of(ops, inputs->alpha),
        .beta = jn_rows_of(ops, inputs->beta),
        .out = jn_rows_of(ops, out),
        .n_tokens = count_tokens(ops),
        .state = state_at(ops, state),
    };
    jn_cpu_delta_rule(ops->cpu, &delta);
}

void jn_attend_nearby(jn_ops *ops, jn_activation out, const jn_nearby_attention *attention)
{
    const jn_rows distances = {state_at(ops, attention->state), out.width};
    const jn_cpu_nearby work = {
        .weights = &attention->weights,
        .q = jn_rows_of(ops, attention->q),
        .k = jn_rows_of(ops, attention->k),
        .v = jn_rows_of(ops, attention->v),
        .distances = distances,
        .out = jn_rows_of(ops, out),
        .n_tokens = count_tokens(ops),
        .n_before = ops->n_before + ops->first,
        .state = jn_row(distances, JN_NEARBY_KEYS),
    };
    if (work.n_before == 0) {
        const jn_matrix matrix = acquire(ops, &attention->distances);
        const jn_cpu_input waves = {{(float *)attention->waves, out.width},
                                    JN_NEARBY_KEYS,
                                    JN_NO_NORM,
                                    ops->model->may_round};
        jn_cpu_project(ops->cpu, waves, &(jn_cpu_product){.weights = &matrix, .out = distances}, 1);
    }
    jn_cpu_attend_nearby(ops->cpu, &work);
}

void jn_convolve(jn_ops *ops, jn_activation out, jn_activation x, const float *taps, jn_norm norm,
                 size_t state)
{
    const jn_cpu_convolution convolution = {
        .taps = taps,
        .norm = norm,
        .x = jn_rows_of(ops, x),
        .out = jn_rows_of(ops, out),
        .width = x.width,
        .n_tokens = count_tokens(ops),
        .state = state_at(ops, state),
    };
    jn_cpu_convolve(ops->cpu, &convolution);
}

void jn_subsample(jn_ops *ops, jn_activation out, jn_activation x,
                  const jn_subsample_weights *weights)
{
    jn_cpu_subsample(ops->cpu, jn_rows_of(ops, out), jn_rows_of(ops, x), count_tokens(ops),
                     weights);
}
