/* A thread that reads the units that are not resident, ahead of their use and round and round.
 * Private to src/runtime. Apart from jn_stream_report(), one caller at a time. */
#ifndef JN_RUNTIME_STREAM_H
#define JN_RUNTIME_STREAM_H

#include "runtime/reader.h"

typedef struct jn_stream jn_stream;

/* It takes no thread or slot until the first fetch. Both arguments must outlive it. */
junco_status jn_stream_create(jn_stream **out, const jn_gguf *gguf, const jn_layout *layout,
                              jn_read_options options, junco_error *error);
void jn_stream_destroy(jn_stream *stream);

/* Stops reading and forgets what was read, so that the extents' residency may change. From then on
 * each slot has that size. */
void jn_stream_reset(jn_stream *stream, size_t slot_bytes);

/* The units that a pass reads: those before `end`, less each kind's in the first so many layers. */
typedef struct jn_itinerary {
    size_t end;
    size_t n_skipped[JN_LAYER_UNITS];
} jn_itinerary;

/* Waits for a unit and gives the slot that holds it, or NULL if all of it is resident. The slot
 * stays until jn_stream_done(). The units that come next are taken to be the itinerary's. */
junco_status jn_stream_fetch(jn_stream *stream, size_t unit, jn_itinerary itinerary,
                             const uint8_t **slot_out, junco_error *error);
void jn_stream_done(jn_stream *stream, const uint8_t *held);

/* Sets the fields that are about reads, and zeroes the rest. */
void jn_stream_report(jn_stream *stream, junco_weight_stats *stats);

#endif
