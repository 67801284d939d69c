/* What the functions behind Native.kt share. That file documents each of them.
 *
 * JNI's own strings are not UTF-8, so text crosses as byte arrays. Those that stand for C strings
 * already end in a NUL. Kotlin has checked the size of every buffer, and keeps each handle alive
 * during the calls that use it. */
#ifndef JUNCO_JNI_BRIDGE_H
#define JUNCO_JNI_BRIDGE_H

#include <junco.h>

#include <jni.h>

/* Defines a method of Native, whose body has `env` and `owner`, the class. */
/* NOLINTBEGIN(misc-use-internal-linkage): the VM finds it by name */
#define NATIVE(type, name, ...)                                                                    \
    JNIEXPORT type Java_dev_junco_internal_Native_##name(JNIEnv *, jclass, __VA_ARGS__);           \
    JNIEXPORT type Java_dev_junco_internal_Native_##name(                                          \
        JNIEnv *env __attribute__((unused)), jclass owner __attribute__((unused)), __VA_ARGS__)
/* NOLINTEND(misc-use-internal-linkage) */

#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline jlong handle_of(const void *pointer)
{
    return (jlong)(intptr_t)pointer;
}

static inline void *pointer_of(jlong handle)
{
    return (void *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr): JNI has no pointers */
}

/* Unless `status` is JUNCO_OK, leaves the exception for `error` pending and returns false. */
bool succeeded(JNIEnv *env, jclass owner, junco_status status, const junco_error *error);

/* An array's bytes. `data` is NULL for a null array. */
typedef struct bytes {
    jbyteArray array;
    char *data;
} bytes;

/* Each that succeeds must be returned. A failure leaves an exception pending. */
bool borrow(JNIEnv *env, jbyteArray array, bytes *out);
void give_back(JNIEnv *env, const bytes *borrowed);

/* Points `out` at each of `count` C strings that follow one another, up to `capacity`. The library
 * refuses a count past its limit before it looks at any string. */
void split_strings(const char *joined, jint count, const char **out, size_t capacity);

/* The address of a direct buffer, or NULL for null. */
void *address_of(JNIEnv *env, jobject buffer);

/* These two return NULL if they leave an exception pending. */
jbyteArray new_bytes(JNIEnv *env, const void *data, size_t size);

/* What Record.kt reads: numbers of eight bytes, and then strings that each end in a NUL. */
jbyteArray new_record(JNIEnv *env, const jlong *numbers, size_t n_numbers,
                      const char *const *strings, size_t n_strings);

/* A double as one of a record's numbers. */
jlong bits_of(double number);

#endif
