/* A caller's shared buffer. */
#ifndef JN_CHAT_BUFFER_H
#define JN_CHAT_BUFFER_H

#include "chat/engine.h"

struct junco_buffer {
    jn_pages pages;
    size_t size_bytes; /* that were asked for */
    uint64_t engine_serial;
    jn_device_id sharer;
};

#endif
