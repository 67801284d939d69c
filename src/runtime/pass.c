#include "runtime/pass.h"

#include "base/error.h"
#include "platform/clock.h"
#include "runtime/devices.h"

junco_status jn_pass_pause(jn_pass *pass, junco_error *error)
{
    const bool had_turn = pass->has_turn;
    pass->has_turn = false;
    return had_turn ? jn_runtime_end(pass->runtime, &pass->ops, error) : JUNCO_OK;
}

junco_status jn_pass_resume(jn_pass *pass, junco_error *error)
{
    if (!pass->has_turn) {
        pass->ops.first = 0;
        pass->ops.end = jn_min(jn_max(pass->n_chunk, JN_LOGIT_ROWS), pass->ops.n_span);
        JN_TRY(jn_runtime_begin(pass->runtime, &pass->ops, pass->cancel, error));
        pass->has_turn = true;
    }
    return JUNCO_OK;
}

static bool is_offloaded(const jn_pass *p, size_t unit)
{
    return jn_route_offloads(&p->ops.route, jn_place_of_unit(unit), unit / JN_LAYER_UNITS);
}

static jn_itinerary itinerary_of(const jn_pass *p)
{
    jn_itinerary itinerary = {.end =
                                  p->n_wanted || p->keeps_stream
                                      ? p->runtime->budget.layout.n_units
                                      : JN_LAYER_UNITS * (p->ops.model->n_caching_layers - 1) + 1};
    for (size_t i = 0; i < JN_LAYER_UNITS; i++) {
        itinerary.n_skipped[i] = p->ops.route.offloads[jn_place_of_unit(i)].n_layers;
    }
    return itinerary;
}

static junco_status fetch(jn_pass *p, size_t unit, junco_error *error)
{
    const jn_budget *budget = &p->runtime->budget;
    JN_TRY(jn_pass_resume(p, error));
    p->ops.unit = budget->model ? &budget->layout.units[unit] : NULL;
    return budget->model && !is_offloaded(p, unit)
               ? jn_stream_fetch(budget->stream, unit, itinerary_of(p), &p->ops.slot, error)
               : JUNCO_OK;
}

static void put_back(jn_pass *p)
{
    jn_stream_done(p->runtime->budget.stream, p->ops.slot);
    p->ops.slot = NULL;
}

static bool is_cancelled(const jn_pass *p)
{
    return p->ops.n_span > p->n_chunk && p->cancel && atomic_load(p->cancel);
}

/* A unit, and those after it in its layer that an NPU has, which take each chunk straight from it.
 * So the NPU works on one chunk while another device has the next. */
typedef struct sweep {
    jn_pass *pass;
    size_t unit, end_unit;
    size_t n_stopping; /* the span's first so many tokens only fill the cache */
    size_t n_tokens;   /* in a chunk */
    bool overlaps;
} sweep;

static void run_stage(const sweep *s, size_t unit, jn_chunk chunk, jn_stage stage)
{
    jn_ops *ops = &s->pass->ops;
    const jn_part *part = jn_part_of_unit(ops->model, unit);
    ops->first = chunk.first;
    ops->end = chunk.end;
    ops->row = chunk.row;
    ops->layer = unit / JN_LAYER_UNITS;
    ops->place = jn_place_of_unit(unit);
    if (part->run && chunk.first < chunk.end) {
        part->run(ops, part->weights, stage);
    }
}

/* Runs a stage that changes the recurrent state, and copies that on the way if it is to be saved.
 */
static void mix(const sweep *s, jn_chunk chunk, jn_stage stage)
{
    jn_pass *p = s->pass;
    const jn_part *part = jn_part_of_unit(p->ops.model, s->unit);
    if (p->saved_states && part->state_floats && chunk.first < p->n_saved &&
        p->n_saved <= chunk.end) {
        run_stage(s, s->unit, (jn_chunk){chunk.first, p->n_saved, chunk.row}, stage);
        if (jn_route_finish(&p->ops.route)) {
            memcpy(p->saved_states + part->state,
                   (const float *)p->ops.memory->states.data + part->state,
                   part->state_floats * sizeof(float));
        }
        chunk = (jn_chunk){p->n_saved, chunk.end, chunk.row + (p->n_saved - chunk.first)};
    }
    run_stage(s, s->unit, chunk, stage);
}

/* Chunks that overlap in time take turns with the rows of a layer's buffers. */
static jn_chunk chunk_after(const sweep *s, jn_chunk chunk)
{
    const size_t n_span = s->pass->ops.n_span;
    const size_t end =
        jn_min(chunk.end + s->n_tokens, chunk.end < s->n_stopping ? s->n_stopping : n_span);
    const size_t row = chunk.row + (chunk.end - chunk.first);
    const bool fits = row + (end - chunk.end) <= jn_min(n_span, s->pass->n_chunk);
    return (jn_chunk){chunk.end, end, s->overlaps && fits ? row : 0};
}

/* False if it was cancelled. */
static bool run_sweep(const sweep *s, size_t start)
{
    const bool is_mixer = s->unit % JN_LAYER_UNITS == 0;
    bool is_projected = false;
    jn_chunk chunk = chunk_after(s, (jn_chunk){start, start, 0});
    for (; chunk.first < chunk.end && !is_cancelled(s->pass); chunk = chunk_after(s, chunk)) {
        if (chunk.first < s->n_stopping) {
            mix(s, chunk, JN_STAGE_CACHE);
            continue;
        }
        if (is_mixer) {
            const jn_chunk next = chunk_after(s, chunk);
            if (!is_projected) {
                run_stage(s, s->unit, chunk, JN_STAGE_PROJECT);
            }
            is_projected = is_offloaded(s->pass, s->unit) && !jn_chunks_meet(chunk, next);
            if (is_projected) {
                run_stage(s, s->unit, next, JN_STAGE_PROJECT);
            }
            mix(s, chunk, JN_STAGE_MIX);
            run_stage(s, s->unit, chunk, JN_STAGE_OUTPUT);
        }
        for (size_t unit = s->unit + is_mixer; unit < s->end_unit; unit++) {
            run_stage(s, unit, chunk, JN_STAGE_WHOLE);
        }
    }
    return chunk.first == chunk.end;
}

/* Runs a sweep from `*unit`, and moves that past it. Once a token has filled the last cache, it
 * matters only to its own logits. So all but the wanted tokens stop there, which skips most of
 * Gemma 4's weights. */
static junco_status run_units(jn_pass *p, size_t *unit, junco_error *error)
{
    const jn_ops *ops = &p->ops;
    const size_t last_cache = JN_LAYER_UNITS * (ops->model->n_caching_layers - 1);
    sweep s = {.pass = p, .unit = (*unit)++, .n_tokens = p->n_chunk};
    s.n_stopping = s.unit < last_cache || p->keeps_stream ? 0 : ops->n_span - p->n_wanted;
    const size_t start = s.unit == last_cache ? 0 : s.n_stopping;
    if (!jn_part_of_unit(ops->model, s.unit)->run || start == ops->n_span) {
        return JUNCO_OK;
    }
    JN_TRY(fetch(p, s.unit, error));
    while (*unit % JN_LAYER_UNITS && is_offloaded(p, *unit) &&
           jn_part_of_unit(ops->model, *unit)->run) {
        ++*unit;
    }
    s.end_unit = *unit;
    s.overlaps = is_offloaded(p, s.end_unit - 1);
    s.n_tokens = s.overlaps ? jn_min(p->n_chunk, ops->route.graph_tokens) : p->n_chunk;
    const bool is_whole = run_sweep(&s, start);
    p->ops.row = 0;
    put_back(p);
    return is_whole ? JUNCO_OK : jn_fail(error, JUNCO_ERR_CANCELLED, "cancelled");
}

junco_status jn_pass_layers(jn_pass *pass, junco_error *error)
{
    for (size_t unit = 0; unit < JN_LAYER_UNITS * pass->ops.model->info.n_layers;) {
        if (pass->ops.n_span > pass->n_chunk) {
            JN_TRY(jn_pass_pause(pass, error)); /* a long span lets others in after each part */
        }
        JN_TRY(run_units(pass, &unit, error));
        if (unit == JN_LAYER_UNITS && pass->runtime->first_layer_time == 0) {
            pass->runtime->first_layer_time = jn_clock_seconds();
        }
    }
    jn_ops *ops = &pass->ops;
    if (pass->has_turn && pass->n_wanted == 0) { /* no logits will show what went wrong */
        ops->first = ops->n_span - 1;
        (void)jn_route_check(&ops->route, jn_rows_of(ops, JN_STREAM).data,
                             ops->model->info.d_model);
    }
    return JUNCO_OK;
}

static junco_status run_head(jn_pass *pass, size_t first, size_t end, float *logits,
                             junco_error *error)
{
    jn_ops *ops = &pass->ops;
    const jn_layout *layout = &pass->runtime->budget.layout;
    JN_TRY(jn_pass_resume(pass, error));
    ops->first = first;
    ops->end = end;
    ops->layer = 0;
    ops->place = JN_HEAD;
    if (!jn_runtime_streams(pass->runtime)) {
        jn_head(ops, &ops->model->head, logits);
        return JUNCO_OK;
    }
    for (size_t unit = layout->first_head_unit; unit < layout->n_units; unit++) {
        const jn_extent *extent = layout->units[unit].extents;
        jn_weight slice = ops->model->head;
        slice.first_row = extent->offset / jn_row_bytes(&slice);
        slice.n_rows = extent->size / jn_row_bytes(&slice);
        JN_TRY(fetch(pass, unit, error));
        jn_head(ops, &slice, logits);
        put_back(pass);
    }
    return JUNCO_OK;
}

junco_status jn_pass_head(jn_pass *pass, size_t first, size_t end, float *logits,
                          junco_error *error)
{
    const size_t n_vocab = pass->ops.model->info.n_vocab;
    JN_TRY(run_head(pass, first, end, logits, error));
    (void)jn_route_check(&pass->ops.route, logits + (end - first - 1) * n_vocab, n_vocab);
    return jn_pass_pause(pass, error);
}
