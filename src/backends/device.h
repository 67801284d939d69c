/* Something that runs the operations of the text models and the image encoder.
 *
 * Activations, rotations, looked-up rows, logits, caches and recurrent state lie in pages that the
 * device has shared, in the CPU's layouts, so any device can carry on where another stopped and
 * nothing is copied. Matrices have been loaded. All else that an operation points to, such as a
 * norm's weights, is constant until its owner is forgotten.
 *
 * An operation may only be recorded. Between it and finish() nothing else may touch the shared
 * pages that it names, and its failure is reported by finish(). Where an operation says that it
 * overwrites an input, that input's values are unspecified afterwards. */
#ifndef JN_BACKENDS_DEVICE_H
#define JN_BACKENDS_DEVICE_H

#include "backends/operands.h"

typedef struct jn_device jn_device;

/* What the work under one mark has cost. The device adds to it by the time finish() returns. */
typedef struct jn_tally {
    double seconds;
    uint64_t n_submissions;      /* counted under the first mark of each */
    uint64_t copied_bytes;       /* between the CPU's memory and the device's, constants included */
    uint64_t copied_cache_bytes; /* those of them that were keys, values or recurrent state */
} jn_tally;

/* The largest work that a model will bring, with the shapes that it will have. */
typedef struct jn_demands {
    size_t n_tokens; /* in one operation */
    size_t n_positions;
    size_t longest_row;                  /* of any matrix */
    const jn_attention_shape *attention; /* NULL for none; likewise the next */
    const jn_delta_shape *delta;
    junco_kv_type kv_type;
} jn_demands;

/* One caller at a time, apart from share() and the freeing of its pages, which any thread may do
 * at any time. Every message names the cause, and is shown as why the device was passed over. */
typedef struct jn_device_table {
    /* Replaces `pages` with at least that many zeroed bytes that both the CPU and the device see.
     * They stay good for the CPU until jn_pages_free(), even if the device is lost or closed. */
    junco_status (*share)(jn_device *device, size_t size_bytes, jn_pages *pages,
                          junco_error *error);

    /* Refuses what it cannot run, with JUNCO_ERR_UNSUPPORTED, and takes the scratch for the rest.
     * It is called before every span, once for each attention shape, and costs nothing when there
     * is nothing to do. */
    junco_status (*reserve)(jn_device *device, const jn_demands *demands, junco_error *error);

    /* Makes a matrix usable until `owner` is forgotten: where it lies if the driver allows, or else
     * as a copy, whose size it adds to `*copied_bytes`. Loading it again does nothing. Operations
     * name exactly the matrices that were loaded. */
    junco_status (*load)(jn_device *device, const void *owner, const jn_matrix *matrix,
                         uint64_t *copied_bytes, junco_error *error);

    /* Lets go of the owner's matrices and constants, which may then be unmapped. */
    void (*forget)(jn_device *device, const void *owner);

    /* All the memory that it holds now, apart from shared pages and copies of matrices. */
    uint64_t (*scratch_bytes)(const jn_device *device);

    /* The operations that follow use the constants of `owner`, add to `tally`, and go by `label`
     * in a profiler. Both must last until finish(). */
    void (*mark)(jn_device *device, const void *owner, const char *label, jn_tally *tally);

    /* As the jn_cpu_ functions of the same names. */
    void (*project)(jn_device *device, jn_op_input input, const jn_op_product *products,
                    size_t n_products);
    void (*add_normed)(jn_device *device, jn_rows out, jn_rows x, size_t n_tokens, size_t width,
                       jn_norm norm, float factor);
    void (*look_up)(jn_device *device, const jn_op_look_up *look_up);
    void (*attend)(jn_device *device, const jn_op_attention *attention);
    void (*delta_rule)(jn_device *device, const jn_op_delta *delta);

    /* Runs all that was recorded, and waits. After a failure the device is good only for closing,
     * and its shared pages may hold anything. */
    junco_status (*finish)(jn_device *device, junco_error *error);

    void (*close)(jn_device *device);
} jn_device_table;

struct jn_device {
    const jn_device_table *table;
    const char *name;    /* such as "Adreno (TM) 750" */
    const char *driver;  /* its name and version */
    bool loads_in_place; /* it expects to use mapped matrices without copying them */
};

/* How to find and open a device. */
typedef struct jn_device_options {
    const char *const *library_folders; /* which are searched first, in order */
    size_t n_library_folders;
    const char *cache_folder; /* exists, and is for compiled shaders; NULL for none */
    bool allows_fp16;         /* for products, whose sums stay f32 */
    const char *soc;   /* the chip to compile for, such as "SM8650"; NULL for this device's */
    bool is_sustained; /* an even speed is wanted, and not the highest */
} jn_device_options;

#endif
