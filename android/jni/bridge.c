#include "bridge.h"

#include <string.h>

bool succeeded(JNIEnv *env, jclass owner, junco_status status, const junco_error *error)
{
    if (status == JUNCO_OK) {
        return true;
    }
    jmethodID fail = (*env)->GetStaticMethodID(env, owner, "fail", "(I[B)V");
    jbyteArray message = fail ? new_bytes(env, error->message, strlen(error->message)) : NULL;
    if (message) {
        (*env)->CallStaticVoidMethod(env, owner, fail, (jint)status, message);
    }
    return false;
}

bool borrow(JNIEnv *env, jbyteArray array, bytes *out)
{
    *out = (bytes){array, array ? (char *)(*env)->GetByteArrayElements(env, array, NULL) : NULL};
    return !array || out->data;
}

void give_back(JNIEnv *env, const bytes *borrowed)
{
    if (borrowed->data) {
        (*env)->ReleaseByteArrayElements(env, borrowed->array, (jbyte *)borrowed->data, JNI_ABORT);
    }
}

void split_strings(const char *joined, jint count, const char **out, size_t capacity)
{
    for (size_t i = 0; joined && i < (size_t)count && i < capacity; i++) {
        out[i] = joined;
        joined += strlen(joined) + 1;
    }
}

void *address_of(JNIEnv *env, jobject buffer)
{
    return buffer ? (*env)->GetDirectBufferAddress(env, buffer) : NULL;
}

/* No VM has room for the largest array, so a size past it is an OutOfMemoryError too. */
static jbyteArray new_array(JNIEnv *env, size_t size)
{
    return (*env)->NewByteArray(env, size < INT32_MAX ? (jsize)size : INT32_MAX);
}

jbyteArray new_bytes(JNIEnv *env, const void *data, size_t size)
{
    jbyteArray array = new_array(env, size);
    if (array && size) {
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, data);
    }
    return array;
}

jbyteArray new_record(JNIEnv *env, const jlong *numbers, size_t n_numbers,
                      const char *const *strings, size_t n_strings)
{
    size_t at = n_numbers * sizeof *numbers;
    size_t size = at;
    for (size_t i = 0; i < n_strings; i++) {
        size += strlen(strings[i]) + 1;
    }
    jbyteArray array = new_array(env, size);
    if (!array) {
        return NULL;
    }
    (*env)->SetByteArrayRegion(env, array, 0, (jsize)at, (const jbyte *)numbers);
    for (size_t i = 0; i < n_strings; i++) {
        const size_t length = strlen(strings[i]);
        (*env)->SetByteArrayRegion(env, array, (jsize)at, (jsize)length, (const jbyte *)strings[i]);
        at += length + 1;
    }
    return array;
}

jlong bits_of(double number)
{
    jlong bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}
