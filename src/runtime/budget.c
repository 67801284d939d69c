#include "runtime/budget.h"

#include "base/error.h"
#include "base/sizes.h"
#include "platform/memory.h"
#include "runtime/mtp.h"

junco_status jn_budget_init(jn_budget *budget, const jn_model *model, jn_read_options reads,
                            junco_error *error)
{
    if (!jn_layout_init(&budget->layout, model)) {
        return jn_fail_memory(error, "the engine");
    }
    JN_TRY(jn_stream_create(&budget->stream, model->gguf, &budget->layout, reads, error));
    budget->model = model;
    budget->reads = reads;
    budget->limit_bytes = JUNCO_MEMORY_UNLIMITED;
    budget->split = &budget->layout.splits[budget->layout.n_extents];
    for (size_t i = 0; i < budget->layout.n_extents; i++) {
        budget->layout.by_merit[i]->is_resident = true;
    }
    /* A page at either end of an extent is shared with its neighbour, and always stays. */
    budget->claimed_bytes += 2 * jn_page_bytes() * budget->layout.n_extents;
    return JUNCO_OK;
}

void jn_budget_free(jn_budget *budget)
{
    jn_stream_destroy(budget->stream);
    jn_layout_free(&budget->layout);
}

static void place_mtp(jn_budget *b, bool is_resident)
{
    if (is_resident == b->has_mtp) {
        return;
    }
    const jn_gguf *gguf = b->model->gguf;
    const jn_weight *w = NULL;
    b->has_mtp = is_resident;
    for (size_t i = 0; b->layout.n_extents > 0 && (w = jn_mtp_matrix(b->model, i)); i++) {
        if (is_resident) {
            b->has_mtp = jn_gguf_admit(gguf, w->tensor, 0, w->tensor->size_bytes) && b->has_mtp;
        } else {
            jn_gguf_evict(gguf, w->tensor, 0, w->tensor->size_bytes);
        }
    }
}

static junco_status move_to(jn_budget *b, const jn_split *split, junco_error *error)
{
    const jn_gguf *gguf = b->model->gguf;
    jn_extent **extents = b->layout.by_merit;
    size_t n = b->split->n_resident;
    jn_stream_reset(b->stream, split->slot_bytes);
    jn_memory_trim(); /* what was claimed and freed may be the weights' now */
    if (!b->is_fenced) {
        /* Touching a mapped page brings in up to 2 MB around it, unless they cannot be touched. */
        jn_gguf_fence(gguf);
        b->is_fenced = true;
        b->has_mtp = false;
        for (; n > 0; n--) {
            extents[n - 1]->is_resident = false;
        }
    }
    for (; n > split->n_resident; n--) {
        jn_extent *e = extents[n - 1];
        jn_gguf_evict(gguf, e->tensor, e->offset, e->size);
        e->is_resident = false;
    }
    for (; n < split->n_resident &&
           jn_gguf_admit(gguf, extents[n]->tensor, extents[n]->offset, extents[n]->size);
         n++) {
        extents[n]->is_resident = true;
    }
    b->split = &b->layout.splits[n];
    jn_stream_reset(b->stream, b->split->slot_bytes);
    return n == split->n_resident ? JUNCO_OK : jn_fail_memory(error, "mapping the weights");
}

static bool fits_whole(const jn_budget *b, uint64_t room, uint64_t copy_bytes)
{
    return b->layout.splits[0].streamed_bytes + copy_bytes <= room;
}

uint64_t jn_budget_slack(const jn_budget *budget, uint64_t room, bool with_mtp)
{
    if (!budget->model) {
        return UINT64_MAX;
    }
    const jn_layout *layout = &budget->layout;
    const uint64_t kept = fits_whole(budget, room, 0)
                              ? layout->splits[0].streamed_bytes + budget->spares.size_bytes +
                                    jn_larger(budget->planned_copy_bytes, budget->copied_bytes)
                              : jn_split_bytes(with_mtp ? jn_layout_with_head(layout)
                                                        : &layout->splits[layout->leanest]);
    return jn_less(room, kept + (with_mtp ? jn_mtp_weight_bytes(budget->model) : 0));
}

/* Spares give way before a device or a weight has to. */
static void trim_spares(jn_budget *b, uint64_t limit, uint64_t more_bytes)
{
    const uint64_t weight_bytes =
        b->layout.splits[0].streamed_bytes + jn_larger(b->planned_copy_bytes, b->copied_bytes);
    jn_spares_trim(&b->spares, jn_less(limit, weight_bytes + more_bytes), &b->claimed_bytes);
}

bool jn_budget_plan_copies(jn_budget *budget, uint64_t bytes)
{
    const bool fits =
        fits_whole(budget, jn_less(budget->limit_bytes, budget->claimed_bytes), bytes) &&
        budget->split->streamed_bytes == 0;
    budget->planned_copy_bytes = fits ? bytes : 0;
    trim_spares(budget, budget->limit_bytes, 0);
    return fits;
}

void jn_budget_note_copies(jn_budget *budget, uint64_t more_bytes, bool has_dropped)
{
    budget->copied_bytes += more_bytes;
    budget->has_dropped |= has_dropped;
}

void jn_budget_drop_copies(jn_budget *budget)
{
    budget->planned_copy_bytes = budget->copied_bytes = 0;
    budget->has_dropped = false;
}

/* Devices give the weights up before any are streamed, and load them again after a fence. */
static void clear_devices(jn_budget *b, uint64_t room, bool needs_fence)
{
    const uint64_t planned = b->planned_copy_bytes;
    const bool lacks_room = !fits_whole(b, room, jn_larger(planned, b->copied_bytes));
    if (b->release && b->split->streamed_bytes == 0 && (lacks_room || needs_fence)) {
        b->release(b->user, lacks_room);
        jn_budget_drop_copies(b);
        b->planned_copy_bytes = lacks_room ? 0 : planned;
    }
}

static junco_status balance(jn_budget *b, uint64_t limit, bool is_firm, uint64_t more_bytes,
                            uint64_t excused_bytes, junco_error *error)
{
    if (b->shed) {
        b->shed(b->user, limit, more_bytes);
    }
    const uint64_t claimed = b->claimed_bytes + more_bytes;
    const uint64_t room = jn_less(limit, claimed);
    const bool keeps_mtp = b->wants_mtp && jn_budget_slack(b, room, true) > 0;
    const jn_split *split =
        jn_layout_fit(&b->layout, room - (keeps_mtp ? jn_mtp_weight_bytes(b->model) : 0));
    const uint64_t needed = jn_less(claimed, excused_bytes) + jn_split_bytes(split);
    if (is_firm && needed > limit) {
        return jn_fail_budget(error, limit, needed, "what the engine has to hold now",
                              "raise it, or close or shorten a conversation");
    }
    trim_spares(b, limit, more_bytes);
    const bool needs_fence =
        b->layout.n_extents > 0 && !b->is_fenced && room < jn_gguf_size_bytes(b->model->gguf);
    clear_devices(b, room, needs_fence);
    place_mtp(b, b->has_mtp && keeps_mtp);
    JN_TRY(split != b->split || needs_fence ? move_to(b, split, error) : JUNCO_OK);
    place_mtp(b, keeps_mtp);
    return JUNCO_OK;
}

junco_status jn_budget_set(jn_budget *budget, uint64_t memory_bytes, junco_error *error)
{
    uint64_t limit = memory_bytes;
    if (limit == 0) {
        /* What the engine holds already is not available, but is its to keep. */
        const uint64_t available = jn_memory_available("");
        limit = available == UINT64_MAX ? available : available / 10 * 9 + budget->claimed_bytes;
    }
    JN_TRY(balance(budget, limit, memory_bytes != 0, 0, budget->drafting_bytes, error));
    budget->limit_bytes = limit;
    budget->is_firm = memory_bytes != 0;
    return JUNCO_OK;
}

double jn_budget_preload(const jn_budget *budget, double progress)
{
    const jn_split *split = budget->split;
    for (size_t i = 0; !budget->has_dropped && i < split->n_resident; i++) {
        const double reached =
            (double)budget->layout.splits[i + 1].resident_bytes / (double)split->resident_bytes;
        if (reached > progress) {
            const jn_extent *e = budget->layout.by_merit[i];
            const volatile uint8_t *bytes = e->tensor->data + e->offset;
            const size_t page = jn_page_bytes();
            for (size_t at = 0; at < e->size; at += page) {
                (void)bytes[at];
            }
            return reached;
        }
    }
    return 1;
}

junco_status jn_budget_claim(jn_budget *budget, uint64_t more_bytes, junco_error *error)
{
    if (budget->model) {
        JN_TRY(balance(budget, budget->limit_bytes, budget->is_firm, more_bytes, 0, error));
    }
    budget->claimed_bytes += more_bytes;
    return JUNCO_OK;
}
