/* Turns the handles that a model passes into addresses, and gives each operation to its device. */
#include "runtime/chunk.h"

jn_rows jn_rows_of(const jn_ops *ops, jn_activation activation)
{
    const size_t stride = ops->memory->strides[activation.buffer];
    const size_t first = activation.buffer < JN_BUFFER_WIDE ? ops->first : ops->row;
    float *data = ops->memory->buffers[activation.buffer].data;
    return (jn_rows){data + first * stride + activation.offset, stride};
}

size_t jn_row_bytes(const jn_weight *weight)
{
    const jn_type_info *type = jn_type_find(weight->tensor->type);
    return weight->n_columns / type->block_values * type->block_bytes;
}

/* The one place where a weight's bytes are found. */
static jn_matrix acquire(jn_ops *ops, const jn_weight *weight)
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
    const jn_matrix matrix = {.data = data,
                              .type = (jn_type)weight->tensor->type,
                              .n_rows = weight->n_rows,
                              .n_columns = weight->n_columns,
                              .row_bytes = row_bytes,
                              .bias = weight->bias,
                              .clips = weight->clips};
    jn_route_load(&ops->route, ops->model, weight->tensor, &matrix);
    return matrix;
}

static jn_chunk chunk_of(const jn_ops *ops)
{
    return (jn_chunk){ops->first, ops->end, ops->row};
}

static bool is_offloaded(const jn_ops *ops)
{
    return jn_route_offloads(&ops->route, ops->place, ops->layer);
}

static void queue(jn_ops *ops, jn_job *job)
{
    job->chunk = chunk_of(ops);
    jn_route_queue(&ops->route, ops->place, ops->layer, job);
}

/* An MLP's one projection names its gate, and where its result goes. */
static void queue_graphs(jn_ops *ops, jn_activation x, jn_norm norm,
                         const jn_projection *projections, size_t n_projections)
{
    jn_job job = {.x = jn_rows_of(ops, x), .norm = norm};
    for (const jn_projection *p = projections; p < projections + n_projections; p++) {
        size_t i = 0;
        const jn_task *task = jn_tasks_find(ops->route.offloads[ops->place].tasks, p->weight, &i);
        job.pieces = task->pieces;
        job.n_pieces = task->n_pieces;
        job.outlets[i] =
            (jn_outlet){jn_rows_of(ops, p->out), p->weight->bias, p->curve, p->combine};
    }
    queue(ops, &job);
}

/* It must come before the operation's weights are acquired. NULL once a device has failed. */
static jn_device *enter(jn_ops *ops, bool mixes)
{
    const jn_place place = mixes && ops->place == JN_PROJECTIONS ? JN_ATTENTION : ops->place;
    return jn_route_enter(&ops->route, ops->model, place, ops->layer, chunk_of(ops));
}

/* For the profile, once the operation's device has been entered. */
static double start_timing(const jn_ops *ops)
{
    return ops->route.ids[ops->route.place] == JN_ON_CPU ? jn_profile_now(ops->profile) : 0;
}

static size_t count_tokens(const jn_ops *ops)
{
    return ops->end - ops->first;
}

static float *state_at(const jn_ops *ops, size_t offset)
{
    return (float *)ops->memory->states.data + offset;
}

jn_journal jn_journal_of(const jn_ops *ops, size_t state)
{
    const jn_delta_shape *shape = &ops->model->delta;
    jn_journal journal = ops->journal;
    if (journal.rows) {
        journal.rows +=
            state / jn_delta_state_floats(shape) * ops->journal_rows * jn_journal_floats(shape);
    }
    return journal;
}

const jn_part *jn_part_of_unit(const jn_model *model, size_t unit)
{
    const jn_layer *layer = &model->layers[unit / JN_LAYER_UNITS];
    const jn_part *const parts[JN_LAYER_UNITS] = {&layer->mixer, &layer->mlp, &layer->tail};
    return parts[unit % JN_LAYER_UNITS];
}

jn_place jn_place_of_unit(size_t unit)
{
    return unit % JN_LAYER_UNITS == 1 ? JN_MLP : JN_PROJECTIONS;
}

size_t jn_part_bytes(const jn_part *part)
{
    size_t bytes = 0;
    for (size_t i = 0; i < part->n_matrices; i++) {
        bytes += part->matrices[i].n_rows * jn_row_bytes(&part->matrices[i]);
    }
    return bytes;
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

static jn_op_input input_of(const jn_ops *ops, jn_activation x, jn_norm norm)
{
    return (jn_op_input){jn_rows_of(ops, x), count_tokens(ops), norm, ops->model->may_round};
}

static void project_together(jn_ops *ops, jn_activation x, jn_norm norm,
                             const jn_projection *projections, size_t n_projections)
{
    jn_device *device = enter(ops, false);
    jn_matrix matrices[JN_MAX_PROJECTIONS][2];
    jn_op_product products[JN_MAX_PROJECTIONS];
    for (size_t i = 0; i < n_projections; i++) {
        const jn_projection *p = &projections[i];
        matrices[i][0] = acquire(ops, p->weight);
        matrices[i][1] = p->times ? acquire(ops, p->times) : (jn_matrix){0};
        products[i] = (jn_op_product){.weights = &matrices[i][0],
                                      .times = p->times ? &matrices[i][1] : NULL,
                                      .curve = p->curve,
                                      .combine = p->combine,
                                      .out = jn_rows_of(ops, p->out)};
    }
    if (ops->route.failure.status == JUNCO_OK) {
        const double start = start_timing(ops);
        device->table->project(device, input_of(ops, x, norm), products, n_projections);
        jn_profile_add_products(ops->profile, start, ops->route.phase, projections, n_projections,
                                count_tokens(ops));
    }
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
    if (ops->listing) {
        jn_task task = {.n_weights = n_projections, .norm = norm};
        for (size_t i = 0; i < n_projections; i++) {
            task.weights[i] = projections[i].weight;
        }
        jn_tasks_add(ops->listing, task);
        return;
    }
    if (is_offloaded(ops)) {
        queue_graphs(ops, x, norm, projections, n_projections);
        return;
    }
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

void jn_feed_forward(jn_ops *ops, jn_norm norm, jn_projection hidden, jn_projection down)
{
    if (ops->listing) {
        jn_tasks_add(ops->listing, (jn_task){.weights = {hidden.weight, hidden.times, down.weight},
                                             .n_weights = 3,
                                             .curve = hidden.curve,
                                             .norm = norm});
    } else if (is_offloaded(ops)) {
        down.weight = hidden.weight;
        queue_graphs(ops, JN_STREAM, norm, &down, 1);
    } else {
        jn_project(ops, JN_STREAM, norm, &hidden, 1);
        jn_project(ops, hidden.out, JN_NO_NORM, &down, 1);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the product writes to it. */
void jn_head(jn_ops *ops, const jn_weight *rows, float *logits)
{
    const jn_model *model = ops->model;
    jn_device *device = enter(ops, false);
    const jn_matrix matrix = acquire(ops, rows);
    const jn_op_product product = {.weights = &matrix,
                                   .cap = model->logit_cap,
                                   .out = {logits + rows->first_row, model->info.n_vocab}};
    if (ops->route.failure.status == JUNCO_OK) {
        const double start = start_timing(ops);
        device->table->project(device, input_of(ops, JN_STREAM, model->head_norm), &product, 1);
        jn_profile_add_products(ops->profile, start, ops->route.phase,
                                &(jn_projection){.weight = rows}, 1, count_tokens(ops));
    }
}

static void add_normed(jn_ops *ops, jn_rows out, jn_activation x, jn_norm norm, float factor)
{
    if (is_offloaded(ops)) {
        queue(ops, &(jn_job){.kind = JN_ADD_NORMED,
                             .x = jn_rows_of(ops, x),
                             .norm = norm,
                             .outlets = {{.out = out}},
                             .width = x.width,
                             .factor = factor});
        return;
    }
    jn_device *device = enter(ops, false);
    if (device) {
        const double start = start_timing(ops);
        device->table->add_normed(device, out, jn_rows_of(ops, x), count_tokens(ops), x.width, norm,
                                  factor);
        jn_profile_add(ops->profile, start, ops->route.phase, "norm");
    }
}

void jn_norm_in_place(jn_ops *ops, jn_activation x, jn_norm norm)
{
    add_normed(ops, (jn_rows){0}, x, norm, 1);
}

void jn_norm_stream(jn_ops *ops, jn_norm norm)
{
    jn_norm_in_place(ops, (jn_activation){JN_BUFFER_STREAM, 0, ops->model->info.d_model}, norm);
}

void jn_add_normed(jn_ops *ops, jn_activation out, jn_activation x, jn_norm norm, float factor)
{
    if (!ops->listing) {
        add_normed(ops, jn_rows_of(ops, out), x, norm, factor);
    }
}

void jn_look_up(jn_ops *ops, jn_activation out, size_t slice, float factor)
{
    if (ops->listing) {
        return;
    }
    const jn_weight *table = &ops->model->layer_table;
    const size_t row_bytes = jn_row_bytes(table);
    const size_t slice_bytes = row_bytes / (table->n_columns / out.width);
    const uint8_t *rows = ops->memory->layer_rows.data;
    const jn_op_look_up work = {.bytes = rows + ops->first * row_bytes + slice * slice_bytes,
                                .stride_bytes = row_bytes,
                                .type = (jn_type)table->tensor->type,
                                .width = out.width,
                                .factor = factor,
                                .out = jn_rows_of(ops, out),
                                .n_tokens = count_tokens(ops)};
    if (is_offloaded(ops)) {
        queue(ops, &(jn_job){.kind = JN_LOOK_UP, .look_up = work});
        return;
    }
    jn_device *device = enter(ops, false);
    if (device) {
        const double start = start_timing(ops);
        device->table->look_up(device, &work);
        jn_profile_add(ops->profile, start, ops->route.phase, "look-up");
    }
}

void jn_attend(jn_ops *ops, jn_activation out, const jn_attention *attention, unsigned steps)
{
    if (ops->listing) {
        return;
    }
    const jn_run_memory *memory = ops->memory;
    const jn_attention_shape *shape = &ops->model->attention[attention->reach].shape;
    float *rotations = memory->rotations[attention->reach].data;
    const jn_op_attention work = {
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
    jn_device *device = enter(ops, true);
    if (device) {
        const double start = start_timing(ops);
        device->table->attend(device, &work);
        jn_profile_add(ops->profile, start, ops->route.phase, "attention");
    }
}

void jn_delta_rule(jn_ops *ops, jn_activation out, const jn_delta_inputs *inputs,
                   const jn_delta_weights *weights, size_t state)
{
    if (ops->listing) {
        return;
    }
    const jn_op_delta delta = {
        .shape = &ops->model->delta,
        .weights = weights,
        .qkv = jn_rows_of(ops, inputs->qkv),
        .gate = jn_rows_of(ops, inputs->gate),
        .alpha = jn_rows_of(ops, inputs->alpha),
        .beta = jn_rows_of(ops, inputs->beta),
        .out = jn_rows_of(ops, out),
        .n_tokens = count_tokens(ops),
        .state = state_at(ops, state),
        .journal = jn_journal_of(ops, state),
    };
    jn_device *device = enter(ops, true);
    if (device) {
        const double start = start_timing(ops);
        device->table->delta_rule(device, &delta);
        jn_profile_add(ops->profile, start, ops->route.phase, "delta rule");
    }
}

/* The rest are the audio encoder's, which is always on the CPU. */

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
        const jn_op_input waves = {{(float *)attention->waves, out.width},
                                   JN_NEARBY_KEYS,
                                   JN_NO_NORM,
                                   ops->model->may_round};
        jn_cpu_project(ops->cpu, waves, &(jn_op_product){.weights = &matrix, .out = distances}, 1);
    }
    const double start = jn_profile_now(ops->profile);
    jn_cpu_attend_nearby(ops->cpu, &work);
    jn_profile_add(ops->profile, start, ops->route.phase, "nearby attention");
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
    const double start = jn_profile_now(ops->profile);
    jn_cpu_convolve(ops->cpu, &convolution);
    jn_profile_add(ops->profile, start, ops->route.phase, "convolution");
}

void jn_subsample(jn_ops *ops, jn_activation out, jn_activation x,
                  const jn_subsample_weights *weights)
{
    (void)enter(ops, false);
    const double start = jn_profile_now(ops->profile);
    jn_cpu_subsample(ops->cpu, jn_rows_of(ops, out), jn_rows_of(ops, x), count_tokens(ops),
                     weights);
    jn_profile_add(ops->profile, start, ops->route.phase, "subsampling");
}
