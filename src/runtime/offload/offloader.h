/* Gives prefill's projections and MLPs to an NPU, from the first layer up to as many as are ready.
 * The layers after those stay with the device that the placer has for the part. All of it needs the
 * turn, unless it says otherwise, and accepts NULL for an engine that names no NPU. Private to
 * src/runtime. */
#ifndef JN_RUNTIME_OFFLOAD_OFFLOADER_H
#define JN_RUNTIME_OFFLOAD_OFFLOADER_H

#include "runtime/chunk.h"

typedef struct jn_offloader jn_offloader;

/* These two need no turn. The second waits for a graph that is being compiled. */
junco_status jn_offloader_create(jn_offloader **out, jn_runtime *runtime,
                                 const junco_engine_options *options, junco_error *error);
void jn_offloader_destroy(jn_offloader *offloader);

/* Opens a route for each part that lacks one, and works out how many layers the budget allows. */
void jn_offloader_settle(jn_offloader *offloader);

/* Then has those prepared in the background. */
void jn_offloader_start(jn_offloader *offloader);

/* These two need no turn: whether that is going on, and the share of it that is done. */
bool jn_offloader_is_busy(const jn_offloader *offloader);
double jn_offloader_progress(const jn_offloader *offloader);

/* Whether all of a part will be on a first choice of its chain, once it is prepared. If not, the
 * ledger has why for `*blamed`. */
bool jn_offloader_has_all(jn_offloader *offloader, jn_place place, jn_device_id *blamed);

/* Sets the route's offloads for a turn. */
junco_status jn_offloader_begin(jn_offloader *offloader, jn_route *route, junco_error *error);

/* Passes a route over everywhere, for good. */
void jn_offloader_dismiss(jn_offloader *offloader, jn_device_id id, const junco_error *fault);

/* ---- grant.c ---- */

/* Unloads layers until `more_bytes` of claims fit in `limit`, unless that is hopeless. */
void jn_offloader_shed(jn_offloader *offloader, uint64_t limit, uint64_t more_bytes);

/* Without the turn. Stops graphs from being prepared, until the next start, and waits for that. */
void jn_offloader_make_way(jn_offloader *offloader);

/* What open routes have claimed. It needs no turn. */
uint64_t jn_offloader_fixed_bytes(const jn_offloader *offloader);

/* Fills the plan's fields for the NPU, beside a conversation that claims so much. */
void jn_offloader_plan(const jn_offloader *offloader, uint64_t limit, uint64_t conversation_bytes,
                       junco_plan *plan);

/* ---- prepare.c ---- */

/* Without the turn. As junco_engine_compile(). */
junco_status jn_offloader_compile(jn_offloader *offloader, double *progress, junco_error *error);

junco_npu_stats jn_offloader_stats(const jn_offloader *offloader);

#endif
