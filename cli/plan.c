/* `junco plan`: what each file would take on this device, and which of them to ship. */
#include "plan.h"

#include <inttypes.h>
#include <math.h>

static junco_status describe(candidate *file)
{
    junco_inspection *inspection = NULL;
    junco_status status = junco_inspection_open(&inspection, file->path, &file->problem);
    if (status == JUNCO_OK) {
        const junco_model_info *model = junco_inspection_model(inspection);
        file->file_bytes = model->file_bytes;
        if (model->n_parameters > 0) {
            file->bits_per_weight = 8 * (double)model->file_bytes / (double)model->n_parameters;
        }
        file->main_type = main_tensor_type(inspection);
    }
    junco_inspection_close(inspection);
    return status;
}

/* Once for all the files, so that chance cannot order them. */
static junco_status measure(comparison *c, junco_engine *engine, junco_error *error)
{
    if (c->has_limits || c->s->no_limits) {
        return JUNCO_OK;
    }
    const junco_status status = junco_engine_measure(engine, &c->limits, sizeof c->limits, error);
    const double most = (double)c->s->engine.max_read_bytes_per_s;
    if (most > 0 && c->limits.storage_bytes_per_s > most) {
        c->limits.storage_bytes_per_s = most;
    }
    c->has_limits = status == JUNCO_OK;
    return status;
}

static junco_status plan_with(comparison *c, junco_engine *engine, candidate *file)
{
    const settings *s = c->s;
    junco_plan_options options;
    junco_plan_options_init(&options, sizeof options);
    options.memory_bytes = c->budget_bytes;
    options.conversation = &s->conversation;
    options.encoders = junco_engine_encoders(engine);
    options.image_tokens = s->max_image_tokens;
    options.limits = c->has_limits ? &c->limits : NULL;
    options.prompt_tokens = s->n_prefill;
    junco_plan *plan = &file->plan;
    const junco_status status =
        junco_engine_plan(engine, &options, plan, sizeof *plan, &file->problem);
    c->budget_bytes = c->budget_bytes ? c->budget_bytes : plan->budget_bytes;
    if (status == JUNCO_ERR_MEMORY && plan->smallest_budget_bytes > plan->budget_bytes) {
        snprintf(file->problem.message, sizeof file->problem.message,
                 "a budget of %s is too small; the smallest that would do is --memory %" PRIu64 "M",
                 size_label(plan->budget_bytes).text,
                 (plan->smallest_budget_bytes + (1 << 20) - 1) >> 20);
    }
    return status;
}

/* The engine is opened without the user's budget, which the plan may have to refuse. */
static junco_status examine(comparison *c, candidate *file)
{
    const settings *s = c->s;
    junco_engine_options options = s->engine;
    options.memory_bytes = c->budget_bytes ? JUNCO_MEMORY_UNLIMITED : 0;
    junco_engine *engine = NULL;
    junco_status status = describe(file);
    if (status == JUNCO_OK) {
        status = junco_engine_open(&engine, file->path, &options, &file->problem);
    }
    if (status == JUNCO_OK && s->mmproj) {
        status = junco_engine_attach_mmproj(engine, s->mmproj, &file->problem);
    }
    if (status == JUNCO_OK) {
        status = measure(c, engine, &file->problem);
    }
    if (status == JUNCO_OK) {
        status = plan_with(c, engine, file);
    }
    junco_engine_close(engine);
    return status;
}

/* Without estimates, the one that streams least stands for the fastest. */
static bool is_better(const candidate *a, const candidate *b)
{
    const junco_plan *x = &a->plan;
    const junco_plan *y = &b->plan;
    if (x->streamed_weight_bytes == 0 && y->streamed_weight_bytes == 0) {
        return a->bits_per_weight > b->bits_per_weight;
    }
    if (x->streamed_weight_bytes == 0 || y->streamed_weight_bytes == 0 ||
        x->decode_tokens_per_s == y->decode_tokens_per_s) {
        return x->streamed_weight_bytes < y->streamed_weight_bytes;
    }
    return x->decode_tokens_per_s > y->decode_tokens_per_s;
}

static void choose(comparison *c)
{
    bool any_runs = false;
    for (const candidate *file = c->files; file < c->files + c->s->n_models; file++) {
        any_runs |= can_run(file);
        if (meets_deadline(c->s, file) && (!c->choice || is_better(file, c->choice))) {
            c->choice = file;
        }
    }
    const char *among = c->s->ttft_ms > 0 ? "meet the deadline" : "run";
    if (!c->choice) {
        snprintf(c->reason, sizeof c->reason, "None of these files can %s.",
                 any_runs ? among : "run");
    } else if (c->choice->plan.streamed_weight_bytes == 0) {
        snprintf(c->reason, sizeof c->reason,
                 "Of the files that %s with no streaming, it has the most bits per weight.", among);
    } else {
        snprintf(c->reason, sizeof c->reason, "All the files that %s are streamed, and it %s.",
                 among, c->has_limits ? "has the fastest estimated decode" : "streams the least");
    }
}

bool plan_command(const settings *s)
{
    comparison c = {.s = s, .budget_bytes = s->engine.memory_bytes};
    for (size_t i = 0; i < s->n_models; i++) {
        candidate *file = &c.files[i];
        *file = (candidate){.path = s->models[i], .bits_per_weight = NAN};
        file->problem.status = examine(&c, file);
    }
    if (s->n_models == 1 && !can_run(c.files)) {
        return complain("%s", c.files->problem.message);
    }
    choose(&c);
    print_comparison(&c);
    return true;
}
