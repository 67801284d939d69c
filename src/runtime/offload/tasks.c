/* A model says what it computes only by running, so its parts are run with nothing behind them. */
#include "runtime/offload/tasks.h"

#include "runtime/chunk.h"

#include <stdlib.h>

enum { ROW_UNIT = 32 };

void jn_tasks_add(jn_tasks *tasks, jn_task task)
{
    jn_task *items = jn_grow(tasks->items, &tasks->capacity, tasks->count + 1, sizeof *items);
    tasks->has_failed |= !items;
    if (items) {
        tasks->items = items;
        items[tasks->count++] = task;
    }
}

static void add_piece(jn_tasks *tasks, jn_task *task, const jn_piece *piece)
{
    jn_piece *pieces =
        jn_grow(tasks->pieces, &tasks->piece_capacity, tasks->n_pieces + 1, sizeof *pieces);
    tasks->has_failed |= !pieces;
    if (pieces) {
        tasks->pieces = pieces;
        pieces[tasks->n_pieces++] = *piece;
        task->n_pieces++;
    }
}

static void add_matrix(jn_piece *piece, size_t which, size_t first, size_t count)
{
    jn_weight part = *piece->task->weights[which];
    const size_t i = piece->shape.n_matrices++;
    *(jn_graph_is_mlp(&piece->shape) && i == JN_GRAPH_DOWN ? &part.n_columns : &part.n_rows) =
        count;
    piece->which[i] = which;
    piece->firsts[i] = first;
    piece->shape.matrices[i] = (jn_matrix){.type = (jn_type)part.tensor->type,
                                           .n_rows = part.n_rows,
                                           .n_columns = part.n_columns,
                                           .row_bytes = jn_row_bytes(&part)};
}

/* The size of even shares of `count` things that take `bytes` in all, in whole units. */
static size_t share_of(size_t count, size_t bytes, size_t most_bytes, size_t unit)
{
    const size_t n_units = jn_divide_up(count, unit);
    const size_t most_units = jn_max(1, most_bytes / jn_divide_up(bytes, n_units));
    return unit * jn_divide_up(n_units, 1 + (n_units - 1) / most_units);
}

static size_t bytes_of(const jn_weight *weight)
{
    return weight->n_rows * jn_row_bytes(weight);
}

/* The pieces' results add up to the MLP's. */
static void cut_mlp(jn_tasks *tasks, jn_task *task, const jn_piece *empty, size_t most_bytes)
{
    const jn_weight *const *w = task->weights;
    const size_t width = w[JN_GRAPH_GATE]->n_rows;
    const size_t share =
        share_of(width, bytes_of(w[0]) + bytes_of(w[1]) + bytes_of(w[2]), most_bytes,
                 jn_max(ROW_UNIT, jn_type_find(w[JN_GRAPH_DOWN]->tensor->type)->block_values));
    for (size_t first = 0; first < width; first += share) {
        jn_piece piece = *empty;
        for (size_t i = 0; i < task->n_weights; i++) {
            add_matrix(&piece, i, first, jn_min(share, width - first));
        }
        add_piece(tasks, task, &piece);
    }
}

static void cut_projections(jn_tasks *tasks, jn_task *task, const jn_piece *empty,
                            size_t most_bytes)
{
    jn_piece piece = *empty;
    for (size_t i = 0; i < task->n_weights; i++) {
        const jn_weight *w = task->weights[i];
        const size_t share = share_of(w->n_rows, bytes_of(w), most_bytes, ROW_UNIT);
        for (size_t first = 0; first < w->n_rows; first += share) {
            const size_t count = jn_min(share, w->n_rows - first);
            if (piece.shape.n_matrices > 0 &&
                (first > 0 || jn_piece_bytes(&piece) + count * jn_row_bytes(w) > most_bytes)) {
                add_piece(tasks, task, &piece);
                piece = *empty;
            }
            add_matrix(&piece, i, first, count);
        }
    }
    add_piece(tasks, task, &piece);
}

bool jn_tasks_list(jn_tasks *tasks, const jn_model *model, jn_place place, size_t n_tokens,
                   size_t most_bytes)
{
    for (size_t unit = 0; unit < JN_LAYER_UNITS * model->info.n_layers; unit++) {
        jn_ops ops = {.model = model, .listing = tasks};
        const size_t first = tasks->count;
        if (jn_place_of_unit(unit) == place) {
            (unit % JN_LAYER_UNITS ? jn_run_part : jn_run_mixer)(&ops,
                                                                 jn_part_of_unit(model, unit));
        }
        for (size_t i = first; i < tasks->count; i++) {
            tasks->items[i].unit = unit;
        }
    }
    for (size_t i = 0; i < tasks->count; i++) {
        jn_task *task = &tasks->items[i];
        const jn_piece empty = {.task = task,
                                .shape = {.n_tokens = n_tokens, .curve = task->curve}};
        (task->curve == JN_LINEAR ? cut_projections : cut_mlp)(tasks, task, &empty, most_bytes);
    }
    for (size_t i = 0, n = 0; !tasks->has_failed && i < tasks->count; i++) {
        tasks->items[i].pieces = tasks->pieces + n;
        n += tasks->items[i].n_pieces;
    }
    return !tasks->has_failed;
}

void jn_tasks_free(jn_tasks *tasks)
{
    free(tasks->items);
    free(tasks->pieces);
    *tasks = (jn_tasks){0};
}

const jn_task *jn_tasks_find(const jn_tasks *tasks, const jn_weight *weight, size_t *index)
{
    for (const jn_task *task = tasks->items;; task++) {
        for (*index = 0; *index < task->n_weights; ++*index) {
            if (task->weights[*index] == weight) {
                return task;
            }
        }
    }
}
