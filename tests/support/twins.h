/* Two conversations that are given the same, of which one tries drafts and one does not. */
#ifndef TESTS_SUPPORT_TWINS_H
#define TESTS_SUPPORT_TWINS_H

#include "support/chat_rig.h"

typedef struct twins {
    rig *r;                    /* whose conversation drafts */
    junco_conversation *plain; /* of its cold engine */
    size_t n_vocab;
} twins;

/* Starts both afresh, with the rig's options as they are now. */
static inline void restart_twins(twins *t)
{
    junco_conversation_options settings = t->r->settings;
    settings.flags |= JUNCO_CONVERSATION_NO_SPECULATION;
    restart(t->r);
    junco_conversation_close(t->plain);
    assert_ok(junco_conversation_create(&t->plain, t->r->cold_engine, &settings, &failure));
}

static inline twins open_twins(tiny_options model)
{
    twins t = {.r = open_rig_with(model)};
    t.n_vocab = junco_engine_model(t.r->engine)->n_vocab;
    restart_twins(&t);
    return t;
}

static inline void close_twins(twins *t)
{
    junco_conversation_close(t->plain);
    close_rig(t->r);
}

/* What a caller can see of the caches without changing them. */
static inline void assert_same_tokens_and_logits(const twins *t)
{
    size_t count = 0;
    size_t plain_count = 0;
    const junco_token *tokens = junco_conversation_tokens(t->r->conversation, &count);
    const junco_token *plain_tokens = junco_conversation_tokens(t->plain, &plain_count);
    assert_int_equal(count, plain_count);
    assert_true(count == 0 || memcmp(tokens, plain_tokens, count * sizeof *tokens) == 0);
    const void *logits = junco_conversation_logits(t->r->conversation);
    const void *plain_logits = junco_conversation_logits(t->plain);
    assert_true(logits && plain_logits
                    ? memcmp(logits, plain_logits, t->n_vocab * sizeof(float)) == 0
                    : logits == plain_logits);
}

static inline jn_bytes saved_bytes(const rig *r, junco_conversation *conversation)
{
    jn_bytes bytes = {0};
    assert_ok(junco_conversation_save(conversation, r->file, &failure));
    FILE *file = fopen(r->file, "rb");
    char block[4096];
    while (file && !feof(file) && !ferror(file)) {
        assert_true(jn_bytes_append(&bytes, block, fread(block, 1, sizeof block, file)));
    }
    assert_true(file && fclose(file) == 0);
    return bytes;
}

/* A file has the history, every byte of the caches, and the checkpoints. */
static inline void assert_same_files(const twins *t)
{
    const jn_bytes drafted = saved_bytes(t->r, t->r->conversation);
    const jn_bytes plain = saved_bytes(t->r, t->plain);
    assert_int_equal(drafted.count, plain.count);
    assert_true(drafted.items && plain.items &&
                memcmp(drafted.items, plain.items, plain.count) == 0);
    free(drafted.items);
    free(plain.items);
    assert_same_tokens_and_logits(t);
}

/* For the rig's conversation, which need not fit it. */
static inline junco_plan plan_for(const rig *r, uint64_t memory_bytes, uint32_t flags)
{
    junco_conversation_options settings = r->settings;
    settings.flags |= flags;
    junco_plan_options options;
    junco_plan_options_init(&options, sizeof options);
    options.conversation = &settings;
    options.memory_bytes = memory_bytes;
    junco_plan plan;
    assert_ok(junco_engine_plan(r->engine, &options, &plan, sizeof plan, &failure));
    return plan;
}

static inline junco_weight_stats weights_of(const rig *r)
{
    junco_weight_stats stats;
    assert_ok(junco_engine_weights(r->engine, &stats, sizeof stats, &failure));
    return stats;
}

#endif
