/* What a model is, and its tokenizer. */
#include "bridge.h"

static jbyteArray new_model(JNIEnv *env, const junco_model_info *m, const char *problem)
{
    const jlong numbers[] = {(jlong)m->file_bytes,
                             (jlong)m->n_parameters,
                             (jlong)m->n_vocab,
                             (jlong)m->trained_context_tokens,
                             m->has_chat_template,
                             m->can_think,
                             m->takes_mmproj,
                             (jlong)m->embedding_length,
                             m->encoders & JUNCO_ENCODER_VISION,
                             m->encoders & JUNCO_ENCODER_AUDIO};
    const char *const strings[] = {m->name,     m->architecture, m->format,
                                   m->backends, m->npu_target,   problem};
    return new_record(env, numbers, COUNT(numbers), strings, COUNT(strings));
}

NATIVE(jbyteArray, model, jlong engine)
{
    return new_model(env, junco_engine_model(pointer_of(engine)), "");
}

NATIVE(jbyteArray, inspect, jbyteArray path)
{
    bytes name;
    if (!borrow(env, path, &name)) {
        return NULL;
    }
    junco_error error;
    junco_inspection *inspection = NULL;
    const junco_status status = junco_inspection_open(&inspection, name.data, &error);
    give_back(env, &name);
    if (!succeeded(env, owner, status, &error)) {
        return NULL;
    }
    const junco_error *problem = junco_inspection_problem(inspection);
    jbyteArray record =
        new_model(env, junco_inspection_model(inspection), problem ? problem->message : "");
    junco_inspection_close(inspection);
    return record;
}

NATIVE(jlong, wholeSize, jbyteArray path)
{
    uint64_t size = 0;
    bytes name;
    if (borrow(env, path, &name)) {
        junco_error error;
        const junco_status status = junco_file_whole_size(name.data, &size, &error);
        give_back(env, &name);
        (void)succeeded(env, owner, status, &error);
    }
    return (jlong)size;
}

NATIVE(jintArray, tokenize, jlong engine, jobject text, jint size, jint flags)
{
    junco_error error;
    junco_token *tokens = NULL;
    size_t n = 0;
    const junco_status status =
        junco_engine_tokenize(pointer_of(engine), address_of(env, text), (size_t)size,
                              (uint32_t)flags, &tokens, &n, &error);
    jintArray array =
        succeeded(env, owner, status, &error) ? (*env)->NewIntArray(env, (jsize)n) : NULL;
    if (array && n) {
        (*env)->SetIntArrayRegion(env, array, 0, (jsize)n, tokens);
    }
    junco_free(tokens);
    return array;
}

NATIVE(jbyteArray, detokenize, jlong engine, jobject tokens, jint n_tokens)
{
    junco_error error;
    char *text = NULL;
    size_t size = 0;
    const junco_status status = junco_engine_detokenize(pointer_of(engine), address_of(env, tokens),
                                                        (size_t)n_tokens, &text, &size, &error);
    jbyteArray array = succeeded(env, owner, status, &error) ? new_bytes(env, text, size) : NULL;
    junco_free(text);
    return array;
}
