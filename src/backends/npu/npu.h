/* A route to an NPU: a vendor's runtime, opened at run time, that compiles and runs graphs. */
#ifndef JN_BACKENDS_NPU_NPU_H
#define JN_BACKENDS_NPU_NPU_H

#include "backends/device.h"
#include "backends/npu/graph.h"
#include "base/array.h"

typedef struct jn_npu jn_npu;
typedef struct jn_program jn_program; /* a loaded graph; each route has its own */

/* The route owns the memory of inputs and outputs, so that it can be the kind that the device
 * shares. It is kept by shape and not by program, since there are hundreds of those. */
typedef struct jn_exchange {
    void (*fill)(void *user, float *input);                       /* writes every value */
    void (*take)(void *user, size_t output, const float *values); /* for each, in order */
    void *user;
} jn_exchange;

/* One thread may compile or load while another runs or unloads other programs. Every message names
 * the cause, and is shown as why the route was passed over. */
typedef struct jn_npu_table {
    /* Leaves in an empty `folder` the files that make loading cheap, and keeps no memory. A graph
     * that the runtime would split, or give to its own CPU code, is JUNCO_ERR_UNSUPPORTED with the
     * operation's name. The caller checksums, moves and deletes the folder, which stays flat. */
    junco_status (*compile)(jn_npu *npu, const jn_graph *graph, const char *folder,
                            junco_error *error);

    /* Loads what compile() left. Neither the graph nor the folder need outlive the call. */
    junco_status (*load)(jn_npu *npu, const jn_graph *graph, const char *folder, jn_program **out,
                         junco_error *error);

    /* Waits for the results. After a failure the route is good only for unloading and closing. */
    junco_status (*run)(jn_npu *npu, jn_program *program, const jn_exchange *exchange,
                        junco_error *error);

    void (*unload)(jn_npu *npu, jn_program *program);
    void (*close)(jn_npu *npu); /* once every program is unloaded */
} jn_npu_table;

struct jn_npu {
    const jn_npu_table *table;
    const char *name;    /* for the report, such as "Hexagon v75 (SM8650), emulated" */
    const char *version; /* of the chip and libraries: all that compiled files depend on */
    bool is_emulated;    /* the CPU does the work */
    bool copies;         /* the runtime copies inputs and outputs to and from the device's memory */
};

/* Upper estimates of memory, from a graph's shapes and types alone. */
typedef struct jn_npu_costs {
    uint64_t held_bytes;    /* by its program */
    uint64_t loading_bytes; /* at the peak of load(), those included */
    uint64_t compiling_bytes;
} jn_npu_costs;

typedef struct jn_npu_kind {
    /* Fails quickly, having loaded nothing, if a library is missing. With `is_named` the user asked
     * for this route itself, and not for any NPU. */
    junco_status (*open)(jn_npu **out, const jn_device_options *options, bool is_named,
                         junco_error *error);
    /* Changes with the libraries that open() would load, and the chip. It loads none. */
    uint64_t (*fingerprint)(const jn_device_options *options);
    jn_npu_costs (*costs)(const jn_graph *graph);
    uint64_t fixed_bytes; /* that its libraries and buffers take once graphs have run */
} jn_npu_kind;

extern const jn_npu_kind jn_qnn_kind, jn_litert_kind, jn_nnapi_kind;

/* Each appends a whole file, whose input is "x" and whose outputs are "y0", "y1" and so on. */
junco_status jn_write_onnx(jn_bytes *out, const jn_graph *graph, junco_error *error);
junco_status jn_write_tflite(jn_bytes *out, const jn_graph *graph, junco_error *error);

#endif
