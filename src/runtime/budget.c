#include "runtime/budget.h"

#include "base/error.h"
#include "base/sizes.h"
#include "platform/memory.h"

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

static junco_status balance(jn_budget *b, uint64_t limit, bool is_firm, uint64_t claimed,
                            junco_error *error)
{
    const uint64_t room = jn_less(limit, claimed);
    const jn_split *split = jn_layout_fit(&b->layout, room);
    if (is_firm && claimed + jn_split_bytes(split) > limit) {
        return jn_fail_budget(error, limit, claimed + jn_split_bytes(split),
                              "what the engine has to hold now",
                              "raise it, or close or shorten a conversation");
    }
    const bool needs_fence = !b->is_fenced && room < jn_gguf_size_bytes(b->model->gguf);
    return b->layout.n_extents > 0 && (split != b->split || needs_fence) ? move_to(b, split, error)
                                                                         : JUNCO_OK;
}

junco_status jn_budget_set(jn_budget *budget, uint64_t memory_bytes, junco_error *error)
{
    uint64_t limit = memory_bytes;
    if (limit == 0) {
        /* What the engine holds already is not available, but is its to keep. */
        const uint64_t available = jn_memory_available("");
        limit = available == UINT64_MAX ? available : available / 10 * 9 + budget->claimed_bytes;
    }
    JN_TRY(balance(budget, limit, memory_bytes != 0, budget->claimed_bytes, error));
    budget->limit_bytes = limit;
    budget->is_firm = memory_bytes != 0;
    return JUNCO_OK;
}

junco_status jn_budget_claim(jn_budget *budget, uint64_t more_bytes, junco_error *error)
{
    if (budget->model) {
        JN_TRY(balance(budget, budget->limit_bytes, budget->is_firm,
                       budget->claimed_bytes + more_bytes, error));
    }
    budget->claimed_bytes += more_bytes;
    return JUNCO_OK;
}
