/* The budget is for the whole process, but the engine cannot see what the command holds: files,
 * pictures, clips and messages. So each is claimed before it is allocated, and the engine gets the
 * rest. */
#include "cli.h"

#include <malloc.h>

/* Less than this fits in what the engine allows for the program. */
enum { STEP_BYTES = 1 << 20 };

bool is_promised(const budget *b)
{
    return b && b->total_bytes != 0 && b->total_bytes != JUNCO_MEMORY_UNLIMITED;
}

/* Left alone, glibc learns to keep blocks of up to 32 MiB once they are freed. */
static void return_freed_blocks(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
}

static uint64_t withheld_bytes(const budget *b)
{
    return is_promised(b) ? b->claimed_bytes / STEP_BYTES * STEP_BYTES : 0;
}

/* The engine would take 0 for no promise at all, so it is left a byte to refuse. */
static junco_status tell_engine(const budget *b, junco_error *error)
{
    const uint64_t withheld = withheld_bytes(b);
    return junco_engine_set_memory(
        b->engine, b->total_bytes > withheld ? b->total_bytes - withheld : 1, error);
}

bool succeeded_within(const budget *b, const char *name, junco_status status,
                      const junco_error *error)
{
    if (status != JUNCO_ERR_MEMORY || withheld_bytes(b) == 0) {
        return succeeded_for(name, status, error);
    }
    return complain("%s%sthe input takes %s of --memory, and of the rest, %s", name,
                    *name ? ": " : "", size_label(withheld_bytes(b)).text, error->message);
}

void start_budget(budget *out, junco_engine *engine, uint64_t total_bytes)
{
    *out = (budget){.engine = engine, .total_bytes = total_bytes};
    if (is_promised(out)) {
        return_freed_blocks();
    }
}

bool change_budget(budget *b, uint64_t total_bytes)
{
    junco_error error;
    const budget next = {b->engine, total_bytes, b->claimed_bytes};
    if (!succeeded_within(&next, "", tell_engine(&next, &error), &error)) {
        return false;
    }
    *b = next;
    return_freed_blocks();
    return true;
}

bool set_claim(claim *c, uint64_t bytes, const char *what)
{
    if (!c->from) {
        return true;
    }
    junco_error error;
    budget next = *c->from;
    next.claimed_bytes += bytes - c->bytes;
    const junco_status status =
        withheld_bytes(&next) == withheld_bytes(c->from) ? JUNCO_OK : tell_engine(&next, &error);
    if (status == JUNCO_OK || bytes < c->bytes) {
        *c->from = next;
        c->bytes = bytes;
        return true;
    }
    return status == JUNCO_ERR_MEMORY
               ? complain("%s needs at least %s beside the model, which a budget of %s cannot "
                          "spare; make it smaller, or raise --memory",
                          what, size_label(next.claimed_bytes).text,
                          size_label(next.total_bytes).text)
               : succeeded_for(what, status, &error);
}

void end_claim(claim *c)
{
    (void)set_claim(c, 0, "");
}
