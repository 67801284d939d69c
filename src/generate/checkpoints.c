#include "generate/checkpoints.h"

#include "base/sizes.h"

#include <math.h>
#include <string.h>

enum {
    LEAST_LIMIT = 3,
    KEPT_BYTES = 160 << 20,  /* in all, unless that is fewer than the least */
    COPIED_BYTES = 40 << 20, /* likewise to a file, which an app writes at every turn */
};

size_t jn_checkpoints_limit(const jn_model *model, const jn_sequence_options *options)
{
    const uint64_t bytes = jn_checkpoint_bytes(model, options);
    return bytes ? jn_max(LEAST_LIMIT, (size_t)jn_smaller(KEPT_BYTES / bytes, JN_MAX_CHECKPOINTS))
                 : 0;
}

size_t jn_checkpoints_latest(const jn_checkpoints *list)
{
    return list->count ? list->items[list->count - 1].length : 0;
}

static jn_snapshot *take_out(jn_checkpoints *list, size_t index)
{
    jn_checkpoint *item = &list->items[index];
    jn_snapshot *snapshot = item->snapshot;
    memmove(item, item + 1, (--list->count - index) * sizeof *item);
    return snapshot;
}

/* The one whose loss leaves the smallest gap for its distance from `length`. Gaps then grow with
 * age, so an edit rereads about as much again as it takes back. */
static size_t least_missed(const jn_checkpoints *list, size_t length)
{
    size_t best = 0;
    double least = INFINITY;
    for (size_t i = 0; i + 1 < list->count; i++) {
        const size_t gap = list->items[i + 1].length - (i ? list->items[i - 1].length : 0);
        const double loss = (double)gap / (double)(length - list->items[i + 1].length);
        if (loss < least && list->items[i].length != list->anchor) {
            best = i;
            least = loss;
        }
    }
    return best;
}

jn_snapshot **jn_checkpoints_add(jn_checkpoints *list, size_t length)
{
    jn_snapshot *snapshot = NULL;
    for (size_t i = list->count; i-- > 0;) {
        if (jn_snapshot_is_gone(list->items[i].snapshot)) {
            jn_snapshot_destroy(take_out(list, i));
        }
    }
    if (list->count == list->limit) {
        snapshot = take_out(list, least_missed(list, length));
        (void)jn_snapshot_take_back(snapshot);
    }
    if (list->count > 0) {
        jn_snapshot_offer(list->items[list->count - 1].snapshot);
    }
    list->items[list->count] = (jn_checkpoint){length, snapshot};
    return &list->items[list->count++].snapshot;
}

jn_snapshot *jn_checkpoints_add_blank(jn_checkpoints *list, jn_mark mark)
{
    if (list->limit == 0) {
        return NULL;
    }
    jn_snapshot **snapshot = jn_checkpoints_add(list, mark.length);
    if (jn_snapshot_make_blank(list->sequence, mark, snapshot, NULL) != JUNCO_OK) {
        jn_checkpoints_cut(list, mark.length - 1);
        return NULL;
    }
    return *snapshot;
}

void jn_checkpoints_cut(jn_checkpoints *list, size_t length)
{
    while (list->count > 0 && (jn_checkpoints_latest(list) > length ||
                               !jn_snapshot_take_back(list->items[list->count - 1].snapshot))) {
        jn_snapshot_destroy(take_out(list, list->count - 1));
    }
}

size_t jn_checkpoints_hold(jn_checkpoints *list, const jn_snapshot *held[JN_MAX_CHECKPOINTS])
{
    const jn_state_shape shape = jn_sequence_shape(list->sequence);
    const uint64_t bytes = shape.state_bytes + shape.n_ring_segments * shape.sliding_segment_bytes;
    size_t n_held = 0;
    for (size_t i = 0; i < list->count; i++) {
        const jn_checkpoint *item = &list->items[i];
        const size_t rank = list->count - i;
        if ((rank == 1 || rank * bytes <= COPIED_BYTES || item->length == list->anchor) &&
            jn_snapshot_take_back(item->snapshot)) {
            held[n_held++] = item->snapshot;
        }
    }
    return n_held;
}

void jn_checkpoints_let_go(jn_checkpoints *list)
{
    for (size_t i = 0; i + 1 < list->count; i++) {
        jn_snapshot_offer(list->items[i].snapshot);
    }
}
