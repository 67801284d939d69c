/* Writing a model's graphs for use elsewhere: whole, with their biases, and with no gains. */
#include "runtime/offload/export.h"

#include "base/error.h"
#include "platform/folder.h"
#include "runtime/devices.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_TOKENS = 64, BYTES_PER_WEIGHT = 8 /* the file grows by doubling */ };

/* After its first tensor, as in blk.3.attn_q.onnx, since that tells what its input is. */
static void name_file(char name[JN_PATH_BYTES], const jn_task *task, const char *format)
{
    const jn_str tensor = task->weights[0]->tensor->name;
    const char *start = tensor.data;
    const char *end = tensor.data + tensor.size - strlen(".weight");
    for (const char *c = start; c < end; c++) {
        start = *c == '.' ? c + 1 : start;
    }
    snprintf(name, JN_PATH_BYTES, "blk.%zu.%.*s.%s", task->unit / JN_LAYER_UNITS,
             task->curve == JN_LINEAR ? (int)(end - start) : 3,
             task->curve == JN_LINEAR ? start : "mlp", format);
}

static junco_status write_task(const jn_model *model, const jn_task *task,
                               const junco_export_options *o, junco_error *error)
{
    jn_pages pages = {0};
    jn_bytes bytes = {0};
    jn_graph graph;
    char name[JN_PATH_BYTES];
    name_file(name, task, o->format);
    junco_status status = jn_piece_read(task->pieces, model->gguf, true, &pages, &graph, error);
    for (size_t i = 0; i < task->n_weights; i++) {
        graph.matrices[i].bias = task->weights[i]->bias;
    }
    if (status == JUNCO_OK) {
        status = (*o->format == 'o' ? jn_write_onnx : jn_write_tflite)(&bytes, &graph, error);
    }
    if (status == JUNCO_OK) {
        status = jn_folder_write(o->folder, name, bytes.items, bytes.count, error);
    }
    free(bytes.items);
    jn_pages_free(&pages);
    return status;
}

static junco_status check(const junco_export_options *o, junco_error *error)
{
    if (!o->part || (strcmp(o->part, "mlp") != 0 && strcmp(o->part, "attention") != 0)) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "\"%.40s\" is no part that can be exported; give attention or mlp",
                       o->part ? o->part : "");
    }
    if (!o->format || (strcmp(o->format, "onnx") != 0 && strcmp(o->format, "tflite") != 0)) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "\"%.40s\" is not a format; give onnx or tflite",
                       o->format ? o->format : "");
    }
    JN_TRY(jn_check_graph_tokens(o->n_tokens, error));
    return o->folder && *o->folder && jn_folder_make(o->folder)
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_IO,
                         "cannot make the folder \"%.300s\"; name one that can be written",
                         o->folder ? o->folder : "");
}

junco_status jn_export(jn_runtime *runtime, const junco_export_options *options, size_t *n_files,
                       junco_error *error)
{
    const jn_model *model = runtime->budget.model;
    jn_tasks tasks = {0};
    uint64_t claimed = 0;
    JN_TRY(check(options, error));
    junco_status status =
        jn_tasks_list(&tasks, model, *options->part == 'm' ? JN_MLP : JN_PROJECTIONS,
                      options->n_tokens ? options->n_tokens : DEFAULT_TOKENS, SIZE_MAX)
            ? JUNCO_OK
            : jn_fail_memory(error, "the graphs");
    for (size_t i = 0; status == JUNCO_OK && i < tasks.count; i++) {
        const jn_task *task = &tasks.items[i];
        uint64_t bytes = jn_piece_bytes(task->pieces);
        for (size_t j = 0; j < task->n_weights; j++) {
            bytes +=
                (uint64_t)task->weights[j]->n_rows * task->weights[j]->n_columns * BYTES_PER_WEIGHT;
        }
        status = jn_runtime_claim(runtime, &claimed, bytes, error);
        status = status == JUNCO_OK ? write_task(model, task, options, error) : status;
        *n_files += status == JUNCO_OK;
    }
    jn_runtime_yield(runtime, &claimed, 0);
    jn_tasks_free(&tasks);
    return status;
}
