#include "runtime/stream.h"

#include "base/error.h"
#include "platform/clock.h"
#include "platform/memory.h"
#include "platform/thread.h"

#include <stdlib.h>

typedef struct slot {
    jn_pages pages;
    bool is_wanted; /* it holds `unit`, or will */
    bool is_filling;
    size_t unit;
    uint64_t serial;
    junco_error failure;
} slot;

struct jn_stream {
    const jn_layout *layout;
    jn_reader reader; /* the thread's */
    jn_thread *thread;
    size_t slot_bytes;
    jn_lock *lock; /* over the rest */
    slot slots[JN_N_SLOTS];
    size_t next, end; /* it reads the units from `next` up to `end`, and then from 0 */
    size_t n_skipped[JN_LAYER_UNITS];
    uint64_t n_begun;
    bool is_closing;
    junco_weight_stats stats;
};

static bool is_streamed(const jn_unit *unit)
{
    /* A unit's extents become resident in their order. */
    return unit->n_extents > 0 && !unit->extents[unit->n_extents - 1].is_resident;
}

static slot *holder_of(jn_stream *s, size_t unit)
{
    for (slot *t = s->slots; t < s->slots + JN_N_SLOTS; t++) {
        if (t->is_wanted && t->unit == unit) {
            return t;
        }
    }
    return NULL;
}

/* Gives a free slot the next unit, if there are both. */
static slot *begin_next(jn_stream *s)
{
    slot *t = s->slots;
    while (t < s->slots + JN_N_SLOTS && t->is_wanted) {
        t++;
    }
    for (size_t i = 0; t < s->slots + JN_N_SLOTS && i < s->end; i++) {
        const size_t unit = ((s->next < s->end ? s->next : 0) + i) % s->end;
        if (is_streamed(&s->layout->units[unit]) &&
            unit / JN_LAYER_UNITS >= s->n_skipped[unit % JN_LAYER_UNITS]) {
            if (holder_of(s, unit)) {
                break;
            }
            *t = (slot){t->pages, true, true, unit, s->n_begun++, {JUNCO_OK, ""}};
            s->next = unit + 1;
            return t;
        }
    }
    return NULL;
}

/* It has the lock, except while it reads. */
static void fill(jn_stream *s, slot *t)
{
    const jn_unit *unit = &s->layout->units[t->unit];
    for (const jn_extent *e = unit->extents; e < unit->extents + unit->n_extents; e++) {
        for (size_t done = 0;
             !e->is_resident && done < e->size && t->is_wanted && t->failure.status == JUNCO_OK;) {
            const size_t before = done;
            jn_lock_release(s->lock);
            const double start = jn_clock_seconds();
            (void)jn_reader_read(&s->reader, e, t->pages.data, &done, &t->failure);
            const double seconds = jn_clock_seconds() - start;
            jn_lock_acquire(s->lock);
            s->stats.read_bytes += done - before;
            s->stats.read_seconds += seconds;
            s->stats.uses_direct_io = !s->reader.options.buffered;
        }
    }
    t->is_filling = false;
    jn_lock_wake_all(s->lock);
}

static void run(void *argument)
{
    jn_stream *s = argument;
    jn_lock_acquire(s->lock);
    while (!s->is_closing) {
        slot *t = begin_next(s);
        if (t) {
            fill(s, t);
        } else {
            jn_lock_wait(s->lock);
        }
    }
    jn_lock_release(s->lock);
}

junco_status jn_stream_create(jn_stream **out, const jn_gguf *gguf, const jn_layout *layout,
                              jn_read_options options, junco_error *error)
{
    jn_lock *lock = jn_lock_create();
    *out = lock ? calloc(1, sizeof **out) : NULL;
    if (!*out) {
        jn_lock_destroy(lock);
        return jn_fail_memory(error, "the engine");
    }
    **out =
        (jn_stream){.layout = layout, .reader = {.gguf = gguf, .options = options}, .lock = lock};
    return JUNCO_OK;
}

void jn_stream_destroy(jn_stream *stream)
{
    if (stream) {
        jn_stream_reset(stream, 0);
        jn_lock_acquire(stream->lock);
        stream->is_closing = true;
        jn_lock_wake_all(stream->lock);
        jn_lock_release(stream->lock);
        jn_thread_join(stream->thread);
        jn_reader_close(&stream->reader);
        jn_lock_destroy(stream->lock);
        free(stream);
    }
}

/* Gives up the slots that were begun before number `serial`. */
static void abandon(jn_stream *s, uint64_t serial)
{
    for (slot *t = s->slots; t < s->slots + JN_N_SLOTS; t++) {
        t->is_wanted = t->is_wanted && t->serial >= serial;
    }
}

void jn_stream_reset(jn_stream *stream, size_t slot_bytes)
{
    jn_lock_acquire(stream->lock);
    stream->end = 0;
    abandon(stream, UINT64_MAX);
    for (slot *t = stream->slots; t < stream->slots + JN_N_SLOTS; t++) {
        while (t->is_filling) {
            jn_lock_wait(stream->lock);
        }
        if (t->pages.size_bytes != slot_bytes) {
            jn_pages_free(&t->pages);
        }
    }
    stream->slot_bytes = slot_bytes;
    jn_lock_release(stream->lock);
}

static junco_status start(jn_stream *s, junco_error *error)
{
    for (slot *t = s->slots; t < s->slots + JN_N_SLOTS; t++) {
        if (!jn_pages_reserve(&t->pages, s->slot_bytes, 1)) {
            return jn_fail_memory(error, "streaming the weights");
        }
        jn_pages_expect_dense(&t->pages);
    }
    s->thread = s->thread ? s->thread : jn_thread_create(run, s);
    return s->thread ? JUNCO_OK : jn_fail_memory(error, "the thread that streams the weights");
}

static junco_status wait_for(jn_stream *s, size_t unit, const uint8_t **out, junco_error *error)
{
    slot *t = holder_of(s, unit);
    abandon(s, t ? t->serial : UINT64_MAX); /* those were wrong guesses */
    s->next = t ? s->next : unit;
    jn_lock_wake_all(s->lock);
    const double before = jn_clock_seconds();
    while (!t || t->is_filling) {
        jn_lock_wait(s->lock);
        t = holder_of(s, unit);
    }
    s->stats.wait_seconds += jn_clock_seconds() - before;
    if (t->failure.status != JUNCO_OK) {
        s->end = 0;
        abandon(s, UINT64_MAX);
        return jn_fail(error, t->failure.status, "%s", t->failure.message);
    }
    *out = t->pages.data;
    return JUNCO_OK;
}

junco_status jn_stream_fetch(jn_stream *stream, size_t unit, jn_itinerary itinerary,
                             const uint8_t **slot_out, junco_error *error)
{
    *slot_out = NULL;
    if (stream->slot_bytes == 0) {
        return JUNCO_OK;
    }
    jn_lock_acquire(stream->lock);
    const bool is_stopped = stream->end == 0;
    junco_status status = is_stopped ? start(stream, error) : JUNCO_OK;
    if (status == JUNCO_OK) {
        stream->next = is_stopped ? unit : stream->next;
        stream->end = itinerary.end;
        memcpy(stream->n_skipped, itinerary.n_skipped, sizeof stream->n_skipped);
        jn_lock_wake_all(stream->lock);
        if (is_streamed(&stream->layout->units[unit])) {
            status = wait_for(stream, unit, slot_out, error);
        }
    }
    jn_lock_release(stream->lock);
    return status;
}

void jn_stream_done(jn_stream *stream, const uint8_t *held)
{
    if (held) {
        jn_lock_acquire(stream->lock);
        for (slot *t = stream->slots; t < stream->slots + JN_N_SLOTS; t++) {
            t->is_wanted = t->is_wanted && t->pages.data != held;
        }
        jn_lock_wake_all(stream->lock);
        jn_lock_release(stream->lock);
    }
}

void jn_stream_report(jn_stream *stream, junco_weight_stats *stats)
{
    jn_lock_acquire(stream->lock);
    *stats = stream->stats;
    jn_lock_release(stream->lock);
}
