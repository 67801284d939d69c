#include "runtime/pass.h"

#include "base/error.h"
#include "platform/clock.h"
#include "runtime/devices.h"

void jn_pass_pause(jn_pass *pass)
{
    if (pass->has_turn) {
        jn_runtime_end(pass->runtime, pass->ops.n_span == 1);
        pass->has_turn = false;
    }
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

/* The units that this pass uses are those before the result. */
static size_t end_unit(const jn_pass *p)
{
    return p->n_wanted ? p->runtime->budget.layout.n_units
                       : JN_LAYER_UNITS * (p->ops.model->n_caching_layers - 1) + 1;
}

static junco_status fetch(jn_pass *p, size_t unit, junco_error *error)
{
    const jn_budget *budget = &p->runtime->budget;
    JN_TRY(jn_pass_resume(p, error));
    p->ops.unit = budget->model ? &budget->layout.units[unit] : NULL;
    return budget->model ? jn_stream_fetch(budget->stream, unit, end_unit(p), &p->ops.slot, error)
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

/* Once a token has filled the last cache, it matters only to its own logits. So all but the wanted
 * tokens stop there, which skips most of Gemma 4's weights. */
static junco_status run_unit(jn_pass *p, size_t unit, junco_error *error)
{
    jn_ops *ops = &p->ops;
    const jn_part *part = jn_part_of_unit(ops->model, unit);
    const size_t last_cache = JN_LAYER_UNITS * (ops->model->n_caching_layers - 1);
    const size_t n_stopping = unit < last_cache ? 0 : ops->n_span - p->n_wanted;
    const size_t start = unit == last_cache ? 0 : n_stopping;
    if (!part->run || start == ops->n_span) {
        return JUNCO_OK;
    }
    JN_TRY(fetch(p, unit, error));
    for (ops->first = start; ops->first < ops->n_span && !is_cancelled(p); ops->first = ops->end) {
        const bool stops = ops->first < n_stopping;
        ops->end = jn_min(ops->first + p->n_chunk, stops ? n_stopping : ops->n_span);
        const bool saves = p->saved_states && part->state_floats && ops->first < p->n_saved &&
                           p->n_saved <= ops->end;
        ops->end = saves ? p->n_saved : ops->end;
        if (stops) {
            part->run(ops, part->weights, JN_STAGE_CACHE);
        } else {
            (unit % JN_LAYER_UNITS ? jn_run_part : jn_run_mixer)(ops, part);
        }
        if (saves) {
            memcpy(p->saved_states + part->state,
                   (const float *)ops->memory->states.data + part->state,
                   part->state_floats * sizeof(float));
        }
    }
    put_back(p);
    return ops->first < ops->n_span ? jn_fail(error, JUNCO_ERR_CANCELLED, "cancelled") : JUNCO_OK;
}

junco_status jn_pass_layers(jn_pass *pass, junco_error *error)
{
    for (size_t unit = 0; unit < JN_LAYER_UNITS * pass->ops.model->info.n_layers; unit++) {
        if (pass->ops.n_span > pass->n_chunk) {
            jn_pass_pause(pass); /* a long span lets others in after each part */
        }
        JN_TRY(run_unit(pass, unit, error));
        if (unit + 1 == JN_LAYER_UNITS && pass->runtime->first_layer_time == 0) {
            pass->runtime->first_layer_time = jn_clock_seconds();
        }
    }
    return JUNCO_OK;
}

junco_status jn_pass_head(jn_pass *pass, size_t first, size_t end, float *logits,
                          junco_error *error)
{
    jn_ops *ops = &pass->ops;
    const jn_layout *layout = &pass->runtime->budget.layout;
    JN_TRY(jn_pass_resume(pass, error));
    ops->first = first;
    ops->end = end;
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
