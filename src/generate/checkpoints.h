/* The lengths that a sequence which forgets can step back to. The latest is claimed from the budget
 * like the cache itself. The rest are spare, and may be found gone. */
#ifndef JN_GENERATE_CHECKPOINTS_H
#define JN_GENERATE_CHECKPOINTS_H

#include "runtime/sequence.h"

enum { JN_MAX_CHECKPOINTS = 12 };

typedef struct jn_checkpoint {
    size_t length;
    jn_snapshot *snapshot;
} jn_checkpoint;

/* Start from a zeroed struct with the first two fields set. */
typedef struct jn_checkpoints {
    jn_sequence *sequence;
    size_t limit;                            /* from jn_checkpoints_limit(), or 0 to keep none */
    jn_checkpoint items[JN_MAX_CHECKPOINTS]; /* the shortest first */
    size_t count;
    /* The length of one that is never thinned out or left uncopied: that after the last question,
     * since templates rewrite all the calls of tools after it when the next question comes. */
    size_t anchor;
} jn_checkpoints;

/* How many such a sequence keeps where there is room. */
size_t jn_checkpoints_limit(const jn_model *model, const jn_sequence_options *options);

/* The greatest length among them, or 0. */
size_t jn_checkpoints_latest(const jn_checkpoints *list);

/* Adds one past the latest, and thins the rest if need be. The caller must fill the snapshot, which
 * may be NULL or an old one, or else cut it off again. */
jn_snapshot **jn_checkpoints_add(jn_checkpoints *list, size_t length);

/* The same with jn_snapshot_make_blank(). NULL if there is no room for it. */
jn_snapshot *jn_checkpoints_add_blank(jn_checkpoints *list, jn_mark mark);

/* Drops those past `length`, and makes sure of the latest that is left. */
void jn_checkpoints_cut(jn_checkpoints *list, size_t length);

/* Makes sure of those that are worth copying with the cache, until the second is called. It gives
 * their snapshots, the shortest first, and returns how many. */
size_t jn_checkpoints_hold(jn_checkpoints *list, const jn_snapshot *held[JN_MAX_CHECKPOINTS]);
void jn_checkpoints_let_go(jn_checkpoints *list);

#endif
