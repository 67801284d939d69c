#include "backends/vulkan/sharing.h"

#include "base/array.h"
#include "base/error.h"
#include "platform/hardware_buffer.h"

#include <stdlib.h>
#include <string.h>

typedef struct jn_vk_loan {
    jn_lender lender;
    jn_vk_sharing *sharing;
    jn_vk_buffer buffer;
    jn_pages pages; /* which the buffer imports, if it does */
} loan;

static void destroy(jn_vk_sharing *s)
{
    jn_vk_driver_close(&s->driver);
    jn_lock_destroy(s->lock);
    free(s->loans);
    free(s);
}

/* How many loans start at or before `data`. */
static size_t count_up_to(const jn_vk_sharing *s, const void *data)
{
    size_t low = 0;
    for (size_t high = s->n_loans; low < high;) {
        const size_t middle = (low + high) / 2;
        if ((uintptr_t)s->loans[middle]->buffer.data <= (uintptr_t)data) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void empty(loan *l)
{
    jn_vk_buffer_free(&l->sharing->driver, &l->buffer);
    jn_hardware_buffer_release(l->lender.hardware_buffer);
    jn_pages_free(&l->pages);
}

static VkResult fill(loan *l, size_t size_bytes)
{
    jn_vk_sharing *s = l->sharing;
    const size_t page = jn_page_bytes();
    const size_t size = jn_round_up(jn_max(size_bytes, 1), page);
    const void *origin = NULL;
    if (size_bytes > jn_smaller(s->driver.largest_allocation, SIZE_MAX / 2)) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    if (s->source == JN_VK_HARDWARE_BUFFER) {
        origin = l->lender.hardware_buffer = jn_hardware_buffer_create(size);
    } else if (s->source == JN_VK_PAGES && jn_pages_reserve(&l->pages, size + page, 1)) {
        /* Under AddressSanitizer they come from the heap, and are not aligned. */
        origin = (uint8_t *)l->pages.data + (page - (uintptr_t)l->pages.data % page) % page;
    }
    if (!origin && s->source != JN_VK_MAPPED) {
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    const VkResult result = jn_vk_buffer_create(&s->driver, &l->buffer, size, s->source, origin);
    if (result == VK_SUCCESS && s->source != JN_VK_PAGES) {
        memset(l->buffer.data, 0, size);
    }
    return result;
}

static void take_back(jn_lender *lender)
{
    loan *l = (loan *)lender;
    jn_vk_sharing *s = l->sharing;
    jn_lock_acquire(s->lock);
    const size_t after = count_up_to(s, l->buffer.data);
    memmove(s->loans + after - 1, s->loans + after, (s->n_loans-- - after) * sizeof(loan *));
    empty(l);
    const bool is_last = s->is_closed && s->n_loans == 0;
    jn_lock_release(s->lock);
    free(l);
    if (is_last) {
        destroy(s);
    }
}

static bool enter(jn_vk_sharing *s, loan *l)
{
    jn_lock_acquire(s->lock);
    loan **loans = jn_grow(s->loans, &s->capacity, s->n_loans + 1, sizeof(loan *));
    if (loans) {
        s->loans = loans;
        const size_t at = count_up_to(s, l->buffer.data);
        memmove(loans + at + 1, loans + at, (s->n_loans++ - at) * sizeof(loan *));
        loans[at] = l;
    }
    jn_lock_release(s->lock);
    return loans != NULL;
}

junco_status jn_vk_share(jn_vk_sharing *sharing, size_t size_bytes, jn_pages *pages,
                         junco_error *error)
{
    jn_pages_free(pages);
    loan *l = malloc(sizeof *l);
    if (!l) {
        return jn_fail_memory(error, "a buffer");
    }
    *l = (loan){.lender = {take_back, NULL}, .sharing = sharing};
    VkResult result = fill(l, size_bytes);
    if (result == VK_SUCCESS && enter(sharing, l)) {
        *pages = (jn_pages){l->buffer.data, size_bytes, &l->lender};
        return JUNCO_OK;
    }
    empty(l);
    free(l);
    result = result == VK_SUCCESS ? VK_ERROR_OUT_OF_HOST_MEMORY : result;
    return jn_vk_check(result, "share a buffer", error);
}

jn_vk_view jn_vk_find_shared(jn_vk_sharing *sharing, const void *data, size_t size)
{
    jn_vk_view view = {0};
    jn_lock_acquire(sharing->lock);
    const size_t after = count_up_to(sharing, data);
    if (after > 0) {
        const jn_vk_buffer *b = &sharing->loans[after - 1]->buffer;
        const size_t offset = (uintptr_t)data - (uintptr_t)b->data;
        if (offset + size <= b->size_bytes) {
            view = (jn_vk_view){.buffer = b->handle, .offset = offset, .size = size};
        }
    }
    jn_lock_release(sharing->lock);
    return view;
}

static bool works(jn_vk_sharing *s, jn_vk_source source)
{
    loan trial = {.sharing = s};
    s->source = source;
    const VkResult result = fill(&trial, 1);
    empty(&trial);
    return result == VK_SUCCESS;
}

junco_status jn_vk_sharing_open(jn_vk_sharing **out, const jn_device_options *options,
                                junco_error *error)
{
    jn_vk_sharing *s = calloc(1, sizeof *s);
    if (!s) {
        return jn_fail_memory(error, "the GPU");
    }
    s->lock = jn_lock_create();
    const junco_status status =
        s->lock ? jn_vk_driver_open(&s->driver, options, error) : jn_fail_memory(error, "the GPU");
    if (status != JUNCO_OK) {
        destroy(s);
        return status;
    }
    const jn_vk_api *api = &s->driver.api;
    if (!(api->GetAndroidHardwareBufferPropertiesANDROID && works(s, JN_VK_HARDWARE_BUFFER)) &&
        !(api->GetMemoryHostPointerPropertiesEXT && works(s, JN_VK_PAGES))) {
        s->source = JN_VK_MAPPED;
    }
    *out = s;
    return JUNCO_OK;
}

void jn_vk_sharing_close(jn_vk_sharing *sharing)
{
    jn_lock_acquire(sharing->lock);
    sharing->is_closed = true;
    const bool is_last = sharing->n_loans == 0;
    jn_lock_release(sharing->lock);
    if (is_last) {
        destroy(sharing);
    }
}
