/* Conversations, their plans, and the calls below a reply. */
#include "bridge.h"

static junco_conversation_options options_for(jint context_tokens, jint chunk_tokens, jint kv_type,
                                              jboolean speculates)
{
    junco_conversation_options o;
    junco_conversation_options_init(&o, sizeof o);
    o.context_tokens = (size_t)context_tokens;
    o.chunk_tokens = (size_t)chunk_tokens;
    o.kv_type = (junco_kv_type)kv_type;
    o.flags = speculates ? 0 : JUNCO_CONVERSATION_NO_SPECULATION;
    return o;
}

NATIVE(jbyteArray, plan, jlong engine, jlong memory_bytes, jint context_tokens, jint chunk_tokens,
       jint kv_type, jboolean speculates, jint encoders, jdouble macs_per_s,
       jdouble read_bytes_per_s, jdouble storage_bytes_per_s)
{
    const junco_conversation_options conversation =
        options_for(context_tokens, chunk_tokens, kv_type, speculates);
    const junco_machine_limits limits = {macs_per_s, read_bytes_per_s, storage_bytes_per_s};
    junco_plan_options o;
    junco_plan_options_init(&o, sizeof o);
    o.memory_bytes = (uint64_t)memory_bytes;
    o.conversation = &conversation;
    o.encoders = (uint32_t)encoders;
    o.limits = macs_per_s > 0 ? &limits : NULL;
    junco_error error;
    junco_plan p;
    if (!succeeded(env, owner, junco_engine_plan(pointer_of(engine), &o, &p, sizeof p, &error),
                   &error)) {
        return NULL;
    }
    const jlong numbers[] = {(jlong)p.smallest_budget_bytes,
                             (jlong)p.peak_rss_bytes,
                             (jlong)p.resident_weight_bytes,
                             (jlong)p.streamed_weight_bytes,
                             (jlong)p.cache_bytes,
                             (jlong)p.scratch_bytes,
                             (jlong)p.encoder_bytes,
                             (jlong)p.other_bytes,
                             bits_of(p.prefill_tokens_per_s),
                             bits_of(p.decode_tokens_per_s),
                             (jlong)p.npu_layers,
                             (jlong)p.npu_wanted_layers,
                             (jlong)p.npu_bytes,
                             (jlong)p.npu_compiling_bytes,
                             (jlong)p.npu_compiling_budget_bytes,
                             (jlong)p.npu_whole_budget_bytes};
    return new_record(env, numbers, COUNT(numbers), NULL, 0);
}

NATIVE(jlong, createConversation, jlong engine, jbyteArray system_prompt, jint context_tokens,
       jint chunk_tokens, jint kv_type, jboolean speculates, jboolean drops_oldest)
{
    junco_conversation *conversation = NULL;
    bytes prompt;
    if (borrow(env, system_prompt, &prompt)) {
        junco_error error;
        junco_conversation_options o =
            options_for(context_tokens, chunk_tokens, kv_type, speculates);
        o.system_prompt = prompt.data;
        o.flags |= drops_oldest ? JUNCO_CONVERSATION_DROP_OLDEST : 0;
        const junco_status status =
            junco_conversation_create(&conversation, pointer_of(engine), &o, &error);
        give_back(env, &prompt);
        (void)succeeded(env, owner, status, &error);
    }
    return handle_of(conversation);
}

NATIVE(void, closeConversation, jlong conversation)
{
    junco_conversation_close(pointer_of(conversation));
}

NATIVE(void, cancel, jlong conversation)
{
    junco_conversation_cancel(pointer_of(conversation));
}

NATIVE(void, add, jlong conversation, jlong message)
{
    junco_error error;
    const junco_status status =
        junco_conversation_add(pointer_of(conversation), pointer_of(message), &error);
    (void)succeeded(env, owner, status, &error);
}

NATIVE(void, reset, jlong conversation)
{
    junco_error error;
    (void)succeeded(env, owner, junco_conversation_reset(pointer_of(conversation), &error), &error);
}

NATIVE(void, prefill, jlong conversation, jobject tokens, jint n_tokens)
{
    junco_error error;
    const junco_status status = junco_conversation_prefill(
        pointer_of(conversation), address_of(env, tokens), (size_t)n_tokens, NULL, &error);
    (void)succeeded(env, owner, status, &error);
}

NATIVE(jboolean, logits, jlong conversation, jfloatArray out, jint n_vocab)
{
    const float *logits = junco_conversation_logits(pointer_of(conversation));
    if (logits) {
        (*env)->SetFloatArrayRegion(env, out, 0, n_vocab, logits);
    }
    return logits != NULL;
}

NATIVE(jint, countTokens, jlong conversation)
{
    size_t n = 0;
    (void)junco_conversation_tokens(pointer_of(conversation), &n);
    return (jint)n;
}
