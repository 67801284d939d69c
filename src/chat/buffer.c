#include "chat/buffer.h"

#include "base/error.h"
#include "chat/options.h"

#include <stdlib.h>

junco_status junco_buffer_create(junco_buffer **out, junco_engine *engine, size_t size_bytes,
                                 junco_error *error)
{
    JN_REQUIRE(out, error);
    *out = NULL;
    JN_REQUIRE(engine, error);
    JN_TRY(jn_engine_require_model(engine, error));
    if (size_bytes == 0 || size_bytes > INT32_MAX) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "a buffer cannot have %zu bytes; give 1 to %d",
                       size_bytes, INT32_MAX);
    }
    junco_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) {
        return jn_fail_memory(error, "the buffer");
    }
    *buffer = (junco_buffer){.size_bytes = size_bytes, .engine_serial = engine->serial};
    const junco_status status =
        jn_runtime_lend(engine->runtime, size_bytes, &buffer->pages, &buffer->sharer, error);
    if (status != JUNCO_OK) {
        junco_buffer_close(buffer);
        return status;
    }
    *out = buffer;
    return JUNCO_OK;
}

void junco_buffer_close(junco_buffer *buffer)
{
    if (buffer) {
        jn_pages_free(&buffer->pages);
        free(buffer);
    }
}

void *junco_buffer_data(const junco_buffer *buffer)
{
    return buffer ? buffer->pages.data : NULL;
}

void *junco_buffer_hardware(const junco_buffer *buffer)
{
    return buffer && buffer->pages.lender ? buffer->pages.lender->hardware_buffer : NULL;
}
