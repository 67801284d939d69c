/* A libandroid.so for the Kotlin tests, on top of the fake libnativewindow.so. A desktop has no
 * HardwareBuffer, so it gives a ByteBuffer over the same memory instead. */
#include "vulkan/shim/native_window.h"

#include <jni.h>

/* NOLINTNEXTLINE(misc-use-internal-linkage): it is found by name */
JNIEXPORT jobject AHardwareBuffer_toHardwareBuffer(JNIEnv *env, AHardwareBuffer *buffer);

jobject AHardwareBuffer_toHardwareBuffer(JNIEnv *env, AHardwareBuffer *buffer)
{
    AHardwareBuffer_Desc description;
    AHardwareBuffer_describe(buffer, &description);
    return (*env)->NewDirectByteBuffer(env, fake_hardware_buffer_pages(buffer), description.width);
}
