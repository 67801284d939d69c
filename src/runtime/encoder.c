#include "runtime/encoder.h"

#include "base/error.h"
#include "runtime/devices.h"

enum { MAX_CHUNK_TOKENS = 512 };

typedef struct run {
    const jn_encoding *encoding;
    jn_ops ops;
    size_t n_chunk;
    const jn_layer *layer;
} run;

/* Chunks of about one size, so that none is too short to pay for unpacking the weights. */
static size_t chunk_for(size_t n_tokens)
{
    const size_t n_chunks = jn_divide_up(n_tokens, MAX_CHUNK_TOKENS);
    return jn_round_up(jn_divide_up(n_tokens, n_chunks), JN_TOKEN_TILE);
}

jn_run_needs jn_encoding_needs(size_t n_patches)
{
    return n_patches ? (jn_run_needs){n_patches, chunk_for(n_patches), 0, n_patches}
                     : (jn_run_needs){MAX_CHUNK_TOKENS, MAX_CHUNK_TOKENS, 0, 0};
}

/* Other conversations get their turn between chunks. */
static junco_status for_each_chunk(run *r, void (*step)(run *), junco_error *error)
{
    for (r->ops.first = 0; r->ops.first < r->ops.n_span; r->ops.first = r->ops.end) {
        if (atomic_load(r->encoding->cancel)) {
            return jn_fail(error, JUNCO_ERR_CANCELLED, "cancelled while encoding");
        }
        r->ops.end = jn_min(r->ops.first + r->n_chunk, r->ops.n_span);
        JN_TRY(jn_runtime_begin(r->encoding->runtime, &r->ops, r->encoding->cancel, error));
        step(r);
        JN_TRY(jn_runtime_end(r->encoding->runtime, &r->ops, error));
    }
    r->ops.first = 0;
    return JUNCO_OK;
}

static void enter(run *r)
{
    const jn_encoder_ends *ends = &r->ops.model->encoder;
    const jn_rows inputs = jn_rows_of(&r->ops, ends->inputs);
    for (size_t t = r->ops.first; t < r->ops.end; t++) {
        r->encoding->fill(r->encoding->source, r->ops.n_before + t,
                          jn_row(inputs, t - r->ops.first));
    }
    jn_run_part(&r->ops, &ends->entry);
}

static void leave(run *r)
{
    const jn_encoder_ends *ends = &r->ops.model->encoder;
    const jn_rows results = jn_rows_of(&r->ops, ends->results);
    jn_run_part(&r->ops, &ends->exit);
    (void)jn_route_check(&r->ops.route, results.data, ends->results.width);
    for (size_t t = r->ops.first; t < r->ops.end; t++) {
        memcpy(r->encoding->results + (r->ops.n_before + t) * ends->results.width,
               jn_row(results, t - r->ops.first), ends->results.width * sizeof(float));
    }
}

static void fill_cache(run *r)
{
    r->layer->mixer.run(&r->ops, r->layer->mixer.weights, JN_STAGE_CACHE);
}

static void run_layer(run *r)
{
    jn_run_layer(&r->ops, r->layer);
}

/* In place: no token's row comes after a patch that a later token needs. */
static void pool_patches(jn_ops *ops, size_t n_columns)
{
    const jn_encoder_ends *ends = &ops->model->encoder;
    const jn_rows stream = jn_rows_of(ops, JN_STREAM);
    const size_t side = ends->pool_side;
    const float share = ends->pool_gain / (float)(side * side);
    ops->n_span /= side * side;
    for (size_t t = 0; t < ops->n_span; t++) {
        const size_t corner = t * side / n_columns * side * n_columns + t * side % n_columns;
        float *out = jn_row(stream, t);
        for (size_t i = 0; i < side * side; i++) {
            const float *patch = jn_row(stream, corner + i / side * n_columns + i % side);
            for (size_t c = 0; c < ops->model->info.d_model; c++) {
                out[c] = (i ? out[c] : 0) + patch[c] * share;
            }
        }
    }
}

/* Every patch sees every other, so a layer caches them all before any goes further. */
static junco_status run_patches(run *r, size_t n_columns, size_t n_rows, junco_error *error)
{
    const jn_model *model = r->ops.model;
    JN_TRY(jn_embed_places(&r->ops, n_columns, n_rows, error));
    jn_set_places(&r->ops, n_columns);
    JN_TRY(for_each_chunk(r, enter, error));
    for (r->layer = model->layers; r->layer < model->layers + model->info.n_layers; r->layer++) {
        r->ops.layer = (size_t)(r->layer - model->layers);
        JN_TRY(for_each_chunk(r, fill_cache, error));
        JN_TRY(for_each_chunk(r, run_layer, error));
    }
    pool_patches(&r->ops, n_columns);
    return for_each_chunk(r, leave, error);
}

static junco_status try_image(const jn_encoding *encoding, size_t n_columns, size_t n_rows,
                              junco_error *error)
{
    const jn_model *model = encoding->model;
    const size_t n_patches = n_columns * n_rows;
    jn_run_memory memory = {.runtime = encoding->runtime, .kv_type = JUNCO_KV_F32};
    run r = {.encoding = encoding,
             .ops = {.model = model, .memory = &memory, .n_span = n_patches, .place = JN_VISION},
             .n_chunk = chunk_for(n_patches)};
    JN_TRY(jn_runtime_settle(encoding->runtime, model, 1U << JN_VISION, &memory.sharer, error));
    junco_status status =
        jn_run_memory_reserve(&memory, model, jn_encoding_needs(n_patches), error);
    status = status == JUNCO_OK ? run_patches(&r, n_columns, n_rows, error) : status;
    jn_run_memory_free(&memory);
    return status;
}

junco_status jn_encode_image(const jn_encoding *encoding, size_t n_columns, size_t n_rows,
                             junco_error *error)
{
    const jn_model *model = encoding->model;
    if (jn_max(n_columns, n_rows) > model->embedding.n_rows / 2) {
        return jn_fail(error, JUNCO_ERR_LIMIT,
                       "the image would be %zu patches long, and the encoder takes %zu; crop it or "
                       "give it fewer tokens",
                       jn_max(n_columns, n_rows), model->embedding.n_rows / 2);
    }
    junco_status status = JUNCO_OK;
    do {
        status = try_image(encoding, n_columns, n_rows, error);
    } while (status == JUNCO_ERR_PLACEMENT && jn_runtime_hands_over(encoding->runtime));
    return status;
}

static void run_all(run *r)
{
    r->ops.layer = 0;
    r->ops.route.n_counted[JN_AUDIO] = 0;
    enter(r);
    for (size_t i = 0; i < r->ops.model->info.n_layers; i++) {
        r->ops.layer = i;
        jn_run_layer(&r->ops, &r->ops.model->layers[i]);
    }
    leave(r);
}

junco_status jn_encode_audio(const jn_encoding *encoding, jn_progress *progress, size_t n_tokens,
                             junco_error *error)
{
    jn_run_memory memory = {.runtime = encoding->runtime, .states = progress->states};
    run r = {.encoding = encoding,
             .ops = {.model = encoding->model, .memory = &memory, .place = JN_AUDIO},
             .n_chunk = chunk_for(n_tokens - progress->n_tokens)};
    JN_TRY(jn_runtime_settle(encoding->runtime, encoding->model, 1U << JN_AUDIO, &memory.sharer,
                             error));
    junco_status status = jn_run_memory_reserve(&memory, encoding->model,
                                                (jn_run_needs){r.n_chunk, r.n_chunk, 0, 0}, error);
    while (status == JUNCO_OK && progress->n_tokens < n_tokens) {
        r.ops.n_before = progress->n_tokens;
        r.ops.n_span = jn_min(r.n_chunk, n_tokens - progress->n_tokens);
        status = for_each_chunk(&r, run_all, error);
        progress->n_tokens += status == JUNCO_OK ? r.ops.n_span : 0;
    }
    progress->states = memory.states;
    memory.states = (jn_pages){0};
    jn_run_memory_free(&memory);
    return status;
}
