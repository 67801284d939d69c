#include "text/bpe.h"

#include "text/unicode.h"

#include <stdlib.h>

typedef struct jn_candidate {
    uint64_t order; /* the rank, above where the left symbol starts */
    uint32_t size;  /* of both; it shows whether either has since changed */
    junco_token token;
} jn_candidate;

static bool push(jn_bpe *bpe, jn_candidate candidate)
{
    jn_candidate *heap = jn_grow(bpe->heap, &bpe->heap_capacity, bpe->heap_size + 1, sizeof *heap);
    if (!heap) {
        return false;
    }
    bpe->heap = heap;
    size_t at = bpe->heap_size++;
    for (; at > 0 && heap[(at - 1) / 2].order > candidate.order; at = (at - 1) / 2) {
        heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = candidate;
    return true;
}

static jn_candidate pop(jn_bpe *bpe)
{
    jn_candidate *heap = bpe->heap;
    const jn_candidate first = heap[0];
    const jn_candidate last = heap[--bpe->heap_size];
    size_t at = 0;
    for (size_t child = 1; child < bpe->heap_size; child = 2 * at + 1) {
        child += child + 1 < bpe->heap_size && heap[child + 1].order < heap[child].order;
        if (heap[child].order >= last.order) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = last;
    return first;
}

/* The size of the symbol at `at` and the next together, or 0 if there are not two. */
static uint32_t pair_size(const jn_bpe *bpe, jn_str word, uint32_t at)
{
    const uint32_t size = bpe->symbols[at].size;
    return size && at + size < word.size ? size + bpe->symbols[at + size].size : 0;
}

static bool offer(jn_bpe *bpe, const jn_vocabulary *vocabulary, jn_str word, uint32_t at)
{
    const uint32_t size = pair_size(bpe, word, at);
    uint32_t rank = 0;
    const junco_token token = size ? jn_vocabulary_merge(vocabulary, (jn_str){word.data + at, size},
                                                         bpe->symbols[at].size, &rank)
                                   : JN_NO_TOKEN;
    return token == JN_NO_TOKEN ||
           push(bpe, (jn_candidate){(uint64_t)rank << 32 | at, size, token});
}

bool jn_bpe_merge(jn_bpe *bpe, const jn_vocabulary *vocabulary, jn_str word)
{
    jn_symbol *symbols = jn_grow(bpe->symbols, &bpe->symbol_capacity, word.size, sizeof *symbols);
    if (!symbols) {
        return false;
    }
    bpe->symbols = symbols;
    bpe->heap_size = 0;
    bool ok = true;
    for (uint32_t at = 0, previous = 0; ok && at < word.size;
         previous = at, at += symbols[at].size) {
        const uint32_t size = jn_char_at(word, at).size;
        symbols[at] = (jn_symbol){
            size, previous, jn_vocabulary_find(vocabulary, (jn_str){word.data + at, size}, true)};
        ok = at == 0 || offer(bpe, vocabulary, word, previous);
    }
    while (ok && bpe->heap_size > 0) {
        const jn_candidate best = pop(bpe);
        const uint32_t at = (uint32_t)best.order;
        if (pair_size(bpe, word, at) != best.size) {
            continue;
        }
        symbols[at + symbols[at].size].size = 0;
        symbols[at].size = best.size;
        symbols[at].token = best.token;
        if (at + best.size < word.size) {
            symbols[at + best.size].previous = at;
        }
        ok = offer(bpe, vocabulary, word, at) &&
             (at == 0 || offer(bpe, vocabulary, word, symbols[at].previous));
    }
    return ok;
}

void jn_bpe_free(jn_bpe *bpe)
{
    free(bpe->symbols);
    free(bpe->heap);
}
