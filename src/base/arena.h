/* Memory for many small objects that are released together. A zeroed struct is empty. */
#ifndef JN_BASE_ARENA_H
#define JN_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

typedef struct jn_arena {
    struct jn_arena_block *block; /* the newest */
    struct jn_arena_block *spare; /* kept by a rewind, so that a loop does not call malloc() */
    size_t used_bytes;            /* of the newest block */
    size_t size_bytes;            /* of all blocks in use */
    size_t limit_bytes;           /* on size_bytes; 0 for none */
    bool failed;                  /* some allocation has failed, so one check can cover many */
    bool hit_limit;               /* and limit_bytes was the reason */
} jn_arena;

typedef struct jn_arena_mark {
    const struct jn_arena_block *block;
    size_t used_bytes;
} jn_arena_mark;

/* Returns uninitialised room for `count` items, aligned to 8 bytes, or NULL. */
void *jn_arena_alloc(jn_arena *arena, size_t count, size_t item_size);

/* Rewinding releases everything allocated since the mark was taken. */
jn_arena_mark jn_arena_tell(const jn_arena *arena);
void jn_arena_rewind(jn_arena *arena, jn_arena_mark mark);

/* Releases everything and leaves the arena empty, with the same limit. */
void jn_arena_free(jn_arena *arena);

#endif
