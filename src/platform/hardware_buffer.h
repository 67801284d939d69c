/* Android's AHardwareBuffer, as plain bytes that the CPU and devices share. */
#ifndef JN_PLATFORM_HARDWARE_BUFFER_H
#define JN_PLATFORM_HARDWARE_BUFFER_H

#include "platform/memory.h"

/* Replaces `pages` with at least that many zeroed bytes in a BLOB, which is their lender's
 * `hardware_buffer`. False where there is no libnativewindow.so, or it refuses. */
bool jn_hardware_buffer_share(size_t size_bytes, jn_pages *pages);

/* A BLOB that the CPU and a GPU may use, neither locked nor zeroed, or NULL. */
void *jn_hardware_buffer_create(size_t size_bytes);
void jn_hardware_buffer_release(void *buffer); /* accepts NULL */

#endif
