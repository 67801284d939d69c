#include "chat/plan.h"

#include "base/error.h"
#include "base/sizes.h"
#include "chat/options.h"
#include "generate/checkpoints.h"
#include "generate/medium.h"
#include "runtime/plan.h"

#include <math.h>
#include <stdio.h>

enum { DEFAULT_CONTEXT_TOKENS = 8192 };

/* Of the machine's limits, as docs/performance.md measures them. */
static const double PREFILL_SHARE = 0.5;
static const double DECODE_SHARE = 0.8;

junco_status jn_conversation_settings(const junco_engine *engine,
                                      const junco_conversation_options *given,
                                      junco_conversation_options *options,
                                      jn_sequence_options *sequence, junco_error *error)
{
    junco_conversation_options *o = options;
    junco_conversation_options_init(o, sizeof *o);
    JN_TRY(jn_options_take(o, sizeof *o, given, "junco_conversation_options", error));
    JN_TRY(jn_flags_check(o->flags,
                          JUNCO_CONVERSATION_SINGLE_TURN | JUNCO_CONVERSATION_DROP_OLDEST |
                              JUNCO_CONVERSATION_NO_SPECULATION,
                          error));
    if (o->context_tokens > JUNCO_MAX_CONTEXT_TOKENS || o->chunk_tokens > JUNCO_MAX_CHUNK_TOKENS) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "a context may have at most %d tokens, and a chunk %d; use fewer",
                       JUNCO_MAX_CONTEXT_TOKENS, JUNCO_MAX_CHUNK_TOKENS);
    }
    if ((unsigned)o->kv_type > JUNCO_KV_Q8) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%d is not a cache type; use a JUNCO_KV_ value",
                       (int)o->kv_type);
    }
    const size_t trained = engine->bundle.info.trained_context_tokens;
    const size_t usual = jn_min(DEFAULT_CONTEXT_TOKENS, trained ? trained : SIZE_MAX);
    *sequence = (jn_sequence_options){o->context_tokens ? o->context_tokens : usual,
                                      o->chunk_tokens, o->kv_type};
    return JUNCO_OK;
}

uint64_t jn_conversation_overhead(const junco_engine *engine, const jn_sequence_options *sequence)
{
    return 8 * (uint64_t)engine->bundle.info.n_vocab + 256 * (uint64_t)sequence->max_tokens;
}

static void estimate(const junco_model_info *model, const junco_plan_options *o, junco_plan *plan)
{
    const junco_machine_limits *limits = o->limits;
    const double token = (double)model->layer_macs / (PREFILL_SHARE * limits->int8_macs_per_s);
    const double pass = (double)model->decode_bytes / (DECODE_SHARE * limits->read_bytes_per_s);
    const double reading = plan->streamed_weight_bytes
                               ? (double)plan->streamed_weight_bytes / limits->storage_bytes_per_s
                               : 0;
    plan->decode_tokens_per_s = 1 / fmax(pass, reading);
    plan->first_token_seconds = fmax((double)o->prompt_tokens * token + pass, reading);
    plan->prefill_tokens_per_s = (double)o->prompt_tokens / plan->first_token_seconds;
}

static junco_status plan_sizes(junco_engine *engine, const junco_plan_options *o, bool counts_npu,
                               junco_plan *plan, junco_error *error)
{
    junco_conversation_options conversation;
    jn_workload work = {.counts_npu = counts_npu};
    JN_TRY(jn_conversation_settings(engine, o->conversation, &conversation, &work.sequence, error));
    work.n_checkpoints = conversation.flags & JUNCO_CONVERSATION_SINGLE_TURN
                             ? 0
                             : jn_checkpoints_limit(engine->bundle.model, &work.sequence);
    work.speculates = !(conversation.flags & JUNCO_CONVERSATION_NO_SPECULATION);
    work.other_bytes = jn_conversation_overhead(engine, &work.sequence);
    const size_t width = engine->bundle.info.embedding_length;
    const size_t image_tokens = o->image_tokens ? o->image_tokens : JN_DEFAULT_IMAGE_TOKENS;
    junco_status status = JUNCO_OK;
    for (uint32_t i = JUNCO_ENCODER_VISION; status == JUNCO_OK && i <= JUNCO_ENCODER_AUDIO; i++) {
        jn_encoder_needs *needs = &work.encoders[i - 1];
        if (o->encoders & i) {
            const bool is_image = i == JUNCO_ENCODER_VISION;
            status = jn_encoders_take(engine->encoders, i, false, &needs->model, error);
            needs->n_patches = is_image ? image_tokens * JN_TOKEN_PATCHES * JN_TOKEN_PATCHES : 0;
            needs->weight_bytes = needs->model ? jn_encoder_weight_bytes(needs->model) : 0;
            work.other_bytes += is_image ? jn_picture_bytes(image_tokens, width)
                                         : jn_clip_bytes(JN_PIECE_SAMPLES, width);
        }
    }
    const uint64_t limit =
        o->memory_bytes ? o->memory_bytes : jn_runtime_weights(engine->runtime).budget_bytes;
    status =
        status == JUNCO_OK ? jn_runtime_plan(engine->runtime, &work, limit, plan, error) : status;
    for (uint32_t i = JUNCO_ENCODER_VISION; i <= JUNCO_ENCODER_AUDIO; i++) {
        if (work.encoders[i - 1].model) {
            jn_encoders_give_back(engine->encoders, i);
        }
    }
    if (status != JUNCO_OK || plan->smallest_budget_bytes <= limit) {
        return status;
    }
    char what[80];
    snprintf(what, sizeof what, "this model with a context of %zu tokens",
             work.sequence.max_tokens);
    *plan =
        (junco_plan){.budget_bytes = limit, .smallest_budget_bytes = plan->smallest_budget_bytes};
    return jn_fail_budget(error, limit, plan->smallest_budget_bytes, what,
                          "raise it, or use a shorter context or a smaller model");
}

junco_status jn_plan_check(junco_engine *engine, uint64_t limit,
                           const junco_conversation_options *options, junco_error *error)
{
    junco_plan plan;
    return limit == JUNCO_MEMORY_UNLIMITED
               ? JUNCO_OK
               : plan_sizes(engine,
                            &(junco_plan_options){.memory_bytes = limit, .conversation = options},
                            false, &plan, error);
}

junco_status junco_engine_plan(junco_engine *engine, const junco_plan_options *options,
                               junco_plan *plan, size_t struct_size, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(plan, error);
    JN_TRY(jn_engine_require_model(engine, error));
    junco_plan_options o;
    junco_plan_options_init(&o, sizeof o);
    JN_TRY(jn_options_take(&o, sizeof o, options, "junco_plan_options", error));
    JN_TRY(jn_flags_check(o.encoders, JUNCO_ENCODER_VISION | JUNCO_ENCODER_AUDIO, error));
    JN_TRY(jn_check_image_tokens(o.image_tokens, error));
    junco_plan made = {0};
    const junco_status status = plan_sizes(engine, &o, true, &made, error);
    if (status == JUNCO_OK && o.limits) {
        estimate(&engine->bundle.info, &o, &made);
    }
    jn_struct_give(plan, struct_size, &made, sizeof made);
    return status;
}
