/* Shared buffers, and the prefill that reads and writes them in place. A buffer lives as long as
 * its ByteBuffer is reachable, so each call that takes one takes that too. */
#include "bridge.h"

#include <dlfcn.h>
#include <string.h>

NATIVE(jlong, createBuffer, jlong engine, jint size_bytes)
{
    junco_error error;
    junco_buffer *buffer = NULL;
    const junco_status status =
        junco_buffer_create(&buffer, pointer_of(engine), (size_t)size_bytes, &error);
    (void)succeeded(env, owner, status, &error);
    return handle_of(buffer);
}

NATIVE(void, closeBuffer, jlong buffer)
{
    junco_buffer_close(pointer_of(buffer));
}

NATIVE(jobject, bufferBytes, jlong buffer, jint size_bytes)
{
    return (*env)->NewDirectByteBuffer(env, junco_buffer_data(pointer_of(buffer)), size_bytes);
}

NATIVE(jobject, bufferHardware, jlong buffer, jobject its_bytes)
{
    (void)its_bytes;
    void *hardware = junco_buffer_hardware(pointer_of(buffer));
    void *library = hardware ? dlopen("libandroid.so", RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library) {
        return NULL;
    }
    void *address = dlsym(library, "AHardwareBuffer_toHardwareBuffer");
    jobject (*to_java)(JNIEnv *, void *) = NULL;
    memcpy((void *)&to_java, (void *)&address, sizeof to_java); /* ISO C has no cast for this */
    jobject object = to_java ? to_java(env, hardware) : NULL;
    (void)dlclose(library);
    return object;
}

typedef struct span {
    uintptr_t start, end;
} span;

static span span_of(JNIEnv *env, jobject buffer)
{
    const uintptr_t start = (uintptr_t)address_of(env, buffer);
    const jlong size = buffer ? (*env)->GetDirectBufferCapacity(env, buffer) : 0;
    return (span){start, start + (uintptr_t)size};
}

/* What Kotlin cannot check, having no addresses. */
static const junco_error *misplacement(span input, span logits)
{
    static const junco_error unaligned = {
        JUNCO_ERR_ARGUMENT,
        "the tokens or embeddings are not aligned; start them at a multiple of 4 bytes"};
    static const junco_error overlapping = {
        JUNCO_ERR_ARGUMENT,
        "the tokens or embeddings lie in the logits' buffer; give the logits one of their own"};
    if (input.start % sizeof(float) != 0) {
        return &unaligned;
    }
    return input.start < logits.end && logits.start < input.end ? &overlapping : NULL;
}

NATIVE(void, prefillInPlace, jlong conversation, jobject tokens, jint n_tokens, jobject embeddings,
       jlong logits, jobject logits_bytes, jint n_logits)
{
    const span written = span_of(env, logits_bytes);
    const junco_error *wrong = misplacement(span_of(env, tokens), written);
    wrong = wrong ? wrong : misplacement(span_of(env, embeddings), written);
    if (wrong) {
        (void)succeeded(env, owner, wrong->status, wrong);
        return;
    }
    junco_error error;
    junco_prefill_options o;
    junco_prefill_options_init(&o, sizeof o);
    o.embeddings = address_of(env, embeddings);
    o.logits = pointer_of(logits);
    o.n_logits = (size_t)n_logits;
    const junco_status status = junco_conversation_prefill(
        pointer_of(conversation), address_of(env, tokens), (size_t)n_tokens, &o, &error);
    (void)succeeded(env, owner, status, &error);
}
