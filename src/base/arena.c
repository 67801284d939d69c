#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>

typedef struct jn_arena_block {
    struct jn_arena_block *older;
    size_t size_bytes;
    uint64_t words[];
} jn_arena_block;

/* AddressSanitizer sees overruns and stale pointers only if each object has a block to itself. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define JN_ARENA_CHECKED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(JN_ARENA_CHECKED)
enum { BLOCK_BYTES = 1 };
#else
enum { BLOCK_BYTES = 32 * 1024 };
#endif

static bool add_block(jn_arena *arena, size_t needed)
{
    const size_t size = needed < BLOCK_BYTES ? BLOCK_BYTES : needed;
    if (arena->limit_bytes && size + arena->size_bytes > arena->limit_bytes) {
        arena->hit_limit = true;
        return false;
    }
    jn_arena_block *block = NULL;
    if (size == BLOCK_BYTES && arena->spare) {
        block = arena->spare;
        arena->spare = NULL;
    } else {
        block = malloc(sizeof *block + size);
        if (!block) {
            return false;
        }
    }
    block->older = arena->block;
    block->size_bytes = size;
    arena->block = block;
    arena->used_bytes = 0;
    arena->size_bytes += size;
    return true;
}

void *jn_arena_alloc(jn_arena *arena, size_t count, size_t item_size)
{
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 4) {
        arena->failed = true;
        arena->hit_limit = arena->limit_bytes != 0;
        return NULL;
    }
    size = size ? (size + 7) / 8 * 8 : 8;
    const bool fits = arena->block && size <= arena->block->size_bytes - arena->used_bytes;
    if (!fits && !add_block(arena, size)) {
        arena->failed = true;
        return NULL;
    }
    void *room = arena->block->words + arena->used_bytes / 8;
    arena->used_bytes += size;
    return room;
}

jn_arena_mark jn_arena_tell(const jn_arena *arena)
{
    return (jn_arena_mark){arena->block, arena->used_bytes};
}

void jn_arena_rewind(jn_arena *arena, jn_arena_mark mark)
{
    while (arena->block && arena->block != mark.block) {
        jn_arena_block *block = arena->block;
        arena->block = block->older;
        arena->size_bytes -= block->size_bytes;
        if (block->size_bytes == BLOCK_BYTES && !arena->spare) {
            arena->spare = block;
        } else {
            free(block);
        }
    }
    arena->used_bytes = mark.used_bytes;
}

void jn_arena_free(jn_arena *arena)
{
    jn_arena_rewind(arena, (jn_arena_mark){0});
    free(arena->spare);
    *arena = (jn_arena){.limit_bytes = arena->limit_bytes};
}
