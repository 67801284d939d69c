#include "runtime/layout.h"

#include "runtime/chunk.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

static void add_extent(jn_layout *layout, jn_unit *unit, const jn_weight *weight)
{
    const size_t row_bytes = jn_row_bytes(weight);
    jn_extent *e = &unit->extents[unit->n_extents++];
    *e = (jn_extent){weight->tensor, weight->first_row * row_bytes, weight->n_rows * row_bytes, 0,
                     false};
    e->place =
        unit->slot_bytes + (size_t)((e->tensor->file_offset + e->offset) % JN_READ_ALIGNMENT);
    unit->slot_bytes = jn_round_up(e->place + e->size, JN_READ_ALIGNMENT);
    layout->n_extents++;
}

static bool add_unit(jn_layout *layout, const jn_weight *matrices, size_t n_matrices)
{
    jn_unit *unit = &layout->units[layout->n_units++];
    *unit = (jn_unit){.extents = jn_arena_alloc(&layout->arena, n_matrices + 1, sizeof(jn_extent))};
    for (size_t i = 0; unit->extents && i < n_matrices; i++) {
        add_extent(layout, unit, &matrices[i]);
    }
    return unit->extents != NULL;
}

/* The head's slices are no larger than the largest MLP, so that they need no larger slots. */
static bool add_units(jn_layout *layout, const jn_model *model)
{
    const bool has_file = jn_gguf_file(model->gguf, 0) != NULL;
    size_t largest = 0;
    for (size_t i = 0; i < model->info.n_layers; i++) {
        largest = jn_max(largest, jn_part_bytes(&model->layers[i].mlp));
    }
    const size_t slice_rows =
        jn_max(1, largest / jn_row_bytes(&model->head) / JN_PANEL_ROWS) * JN_PANEL_ROWS;
    layout->first_head_unit = JN_LAYER_UNITS * model->info.n_layers;
    layout->units = jn_arena_alloc(
        &layout->arena, layout->first_head_unit + jn_divide_up(model->head.n_rows, slice_rows),
        sizeof *layout->units);
    bool ok = layout->units != NULL;
    for (size_t i = 0; ok && i < layout->first_head_unit; i++) {
        const jn_part *part = jn_part_of_unit(model, i);
        ok = add_unit(layout, part->matrices, has_file ? part->n_matrices : 0);
    }
    for (size_t row = 0; ok && has_file && row < model->head.n_rows; row += slice_rows) {
        jn_weight slice = model->head;
        slice.first_row = row;
        slice.n_rows = jn_min(slice_rows, model->head.n_rows - row);
        ok = add_unit(layout, &slice, 1);
    }
    return ok;
}

/* Gives its extents the next ranks, and leaves its size in their splits for now. */
static void rank(jn_layout *layout, size_t unit_index, size_t *n_ranked)
{
    const jn_unit *unit = &layout->units[unit_index];
    for (size_t i = 0; i < unit->n_extents; i++) {
        layout->splits[*n_ranked].slot_bytes = unit->slot_bytes;
        layout->by_merit[(*n_ranked)++] = &unit->extents[i];
    }
}

/* The head comes first, since logits for many tokens use it again and again. Then come the small
 * parts, so that what is streamed is large reads. Layers go in bit-reversed order, which spreads
 * the streamed ones evenly, and the reader is never long idle. */
static void rank_all(jn_layout *layout, size_t n_layers)
{
    static const size_t tail_mixer_mlp[JN_LAYER_UNITS] = {2, 0, 1};
    size_t n_ranked = 0;
    for (size_t i = layout->first_head_unit; i < layout->n_units; i++) {
        rank(layout, i, &n_ranked);
    }
    size_t n_bits = 0;
    while (((size_t)1 << n_bits) < n_layers) {
        n_bits++;
    }
    for (size_t part = 0; part < JN_LAYER_UNITS; part++) {
        for (size_t i = 0; i < (size_t)1 << n_bits; i++) {
            size_t layer = 0;
            for (size_t bit = 0; bit < n_bits; bit++) {
                layer = layer << 1 | (i >> bit & 1);
            }
            if (layer < n_layers) {
                rank(layout, JN_LAYER_UNITS * layer + tail_mixer_mlp[part], &n_ranked);
            }
        }
    }
}

bool jn_layout_init(jn_layout *layout, const jn_model *model)
{
    if (!add_units(layout, model)) {
        return false;
    }
    const size_t n = layout->n_extents;
    layout->by_merit = jn_arena_alloc(&layout->arena, n + 1, sizeof(jn_extent *));
    layout->splits = jn_arena_alloc(&layout->arena, n + 1, sizeof *layout->splits);
    if (layout->arena.failed) {
        return false;
    }
    rank_all(layout, model->info.n_layers);
    jn_split *splits = layout->splits;
    splits[n] = (jn_split){.n_resident = n};
    for (size_t i = n; i-- > 0;) {
        const size_t own = splits[i].slot_bytes;
        splits[i] = (jn_split){
            .n_resident = i,
            .streamed_bytes = splits[i + 1].streamed_bytes + layout->by_merit[i]->size,
            .slot_bytes = jn_max(splits[i + 1].slot_bytes,
                                 own > HUGE_PAGE_BYTES ? jn_round_up(own, HUGE_PAGE_BYTES) : own)};
    }
    for (size_t i = 0; i <= n; i++) {
        splits[i].resident_bytes = splits[0].streamed_bytes - splits[i].streamed_bytes;
        if (jn_split_bytes(&splits[i]) < jn_split_bytes(&splits[layout->leanest])) {
            layout->leanest = i;
        }
    }
    return true;
}

void jn_layout_free(jn_layout *layout)
{
    jn_arena_free(&layout->arena);
}

const jn_split *jn_layout_with_head(const jn_layout *layout)
{
    return &layout->splits[jn_max(layout->leanest, layout->n_units - layout->first_head_unit)];
}

const jn_split *jn_layout_fit(const jn_layout *layout, uint64_t room)
{
    size_t n = layout->n_extents;
    while (n > layout->leanest && jn_split_bytes(&layout->splits[n]) > room) {
        n--;
    }
    return &layout->splits[n];
}
