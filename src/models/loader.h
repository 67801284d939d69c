/* Binding a file's settings and tensors to a model. The first failure is kept and makes every
 * later call harmless, so a family's loader reads straight through. */
#ifndef JN_MODELS_LOADER_H
#define JN_MODELS_LOADER_H

#include "runtime/model.h"

enum { JN_REQUIRED_SIZE = 0, JN_MAX_WIDTH = 1 << 20, JN_MAX_LAYERS = 1024, JN_NO_LAYER = -1 };

enum { JN_MAX_PART_MATRICES = 8 };

typedef struct jn_loader {
    jn_model *model;
    junco_error *error;
    junco_status status;
    bool *is_bound;           /* for each of the file's tensors */
    int layer;                /* whose "blk.N." goes before tensor names, or JN_NO_LAYER */
    const char *layer_prefix; /* goes before that */
    float epsilon;            /* of every norm */
    bool has_clips;           /* matrices may come with bounds on their input and output */
    jn_weight used[JN_MAX_PART_MATRICES]; /* by the part being loaded */
    size_t n_used;
    size_t first_state; /* of that part */
} jn_loader;

/* Starts an empty model. Unless that fails, jn_load_end() must follow: it gives the model to `*out`
 * or destroys it, according to `status`, which it returns. */
junco_status jn_load_begin(jn_loader *loader, const jn_gguf *gguf, junco_error *error);
junco_status jn_load_end(const jn_loader *loader, junco_status status, jn_model **out);

/* Unless the loader has failed already, fails it with JUNCO_ERR_FORMAT or JUNCO_ERR_UNSUPPORTED if
 * `holds` is false. `problem` says what is then wrong with the model. */
void jn_load_check(jn_loader *loader, bool holds, junco_status status, const char *problem);

/* Zeroed memory that lives as long as the model, or NULL after a failure. */
void *jn_load_memory(jn_loader *loader, size_t count, size_t item_size);

/* Settings, named without the architecture in front. A size is from 1 to `max`, and is 1 after a
 * failure. It may be stored for each layer, and then those that are not 0 must agree unless the
 * loader is at a layer. */
const jn_gguf_value *jn_load_value(const jn_loader *loader, const char *name);
size_t jn_load_size(jn_loader *loader, const char *name, size_t fallback, size_t max);
size_t jn_load_count(jn_loader *loader, const char *name, size_t max); /* 0 if it is missing */
double jn_load_float(jn_loader *loader, const char *name, double fallback, double min, double max);

/* Tensors, named in full but for the layer. Rows and columns may each span several dimensions. A
 * table is read a row at a time. */
const jn_gguf_tensor *jn_load_find(const jn_loader *loader, const char *name);
jn_weight jn_load_matrix(jn_loader *loader, const char *name, size_t n_columns, size_t n_rows);
jn_weight jn_load_table(jn_loader *loader, const char *name, size_t n_columns, size_t n_rows);

/* Counts a matrix as the current part's. jn_load_matrix() does so in a layer. */
void jn_load_use(jn_loader *loader, jn_weight weight);

/* Ends a part of a layer, which has the matrices counted since the last one. */
jn_part jn_load_part(jn_loader *loader, void (*run)(jn_ops *, const void *, jn_stage),
                     const void *weights);

/* Accepts a tensor that nothing reads, if it is there. */
void jn_load_ignore(jn_loader *loader, const char *name);

/* Fails unless the file's tensor number `index` has been loaded or ignored. A model with weights
 * that nothing reads is of some variant that would run, but wrongly. */
void jn_load_require_bound(jn_loader *loader, size_t index);

/* A copy as floats of a small tensor, or NULL if an optional one is missing. */
float *jn_load_floats(jn_loader *loader, const char *name, jn_gguf_need need, size_t n_columns,
                      size_t n_rows);
jn_norm jn_load_norm(jn_loader *loader, const char *name, jn_gguf_need need, size_t size);
jn_norm jn_load_plain_norm(jn_loader *loader, size_t size); /* whose weights are all 1 */

/* A convolution's [n_taps, n_channels] taps, which the file has the other way round. */
const float *jn_load_taps(jn_loader *loader, const char *name, size_t n_taps, size_t n_channels);

/* The offset of `n_floats` more of recurrent state. */
size_t jn_load_state(jn_loader *loader, size_t n_floats);

/* The next `width` columns of a buffer, after the `*used` that the layer has taken already. */
jn_activation jn_load_columns(jn_loader *loader, jn_buffer buffer, size_t *used, size_t width);

#endif
