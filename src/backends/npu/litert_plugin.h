/* A chip maker's two libraries for LiteRT: finding them, and compiling with the plugin. */
#ifndef JN_BACKENDS_NPU_LITERT_PLUGIN_H
#define JN_BACKENDS_NPU_LITERT_PLUGIN_H

#include "backends/npu/litert_api.h"
#include "backends/npu/npu.h"

#define JN_LRT_GRAPH_FILE "graph.tflite"

/* The folders are among the options' own. */
typedef struct jn_lrt_maker {
    char name[48]; /* such as "Qualcomm" */
    const char *dispatch_folder, *plugin_folder;
} jn_lrt_maker;

/* Loads nothing. A dispatch library runs compiled code, and the same maker's plugin makes it. */
junco_status jn_lrt_find_maker(jn_lrt_maker *maker, const jn_device_options *options,
                               junco_error *error);

/* Leaves JN_LRT_GRAPH_FILE in `folder`, with every operation compiled for the NPU, or refuses. */
junco_status jn_lrt_apply_plugin(const jn_lrt_api *api, const char *plugin_folder,
                                 bool is_sustained, const jn_graph *graph, const char *folder,
                                 junco_error *error);

#endif
