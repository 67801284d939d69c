/* The conformance suite. It knows a device only by its table. */
#ifndef TESTS_VULKAN_CHECK_CHECK_H
#define TESTS_VULKAN_CHECK_CHECK_H

#include "backends/device.h"

/* Each has a bound on its largest error, as a share of the expected values' RMS. */
typedef enum kind {
    PRODUCT,      /* with inputs as floats */
    PRODUCT_FP16, /* as halves */
    PRODUCT_INT8, /* as the CPU rounds them for quantised weights */
    NORM,
    LOOK_UP,
    ATTENTION_F32,
    ATTENTION_F16,
    ATTENTION_Q8,
    DELTA_RULE,
    N_KINDS
} kind;

typedef struct subject {
    jn_device *device;
    jn_device *plain; /* the plain C tier */
    bool is_cpu, allows_fp16;
    bool is_brief; /* fewer tensor types, and nothing large */
} subject;

/* Rows of random values in the subject's shared pages, among others that must not change, and a
 * twin of them all in which to work out what is expected. */
typedef struct operand {
    jn_rows actual, expected;
    size_t n_rows, width;
    size_t lead; /* floats before the first row */
} operand;

/* These last until release(), which also makes the device forget OWNER. */
operand make_operand(const subject *s, size_t n_rows, size_t width, size_t lead, float size);
jn_pages make_pages(jn_device *device, size_t size_bytes);
float *make_constant(size_t n, float middle, float size);
/* Loaded, and read-only. It starts `offset` bytes after a multiple of 16, and ends within 16 of a
 * page that cannot be touched. */
jn_matrix make_matrix(const subject *s, jn_type type, size_t n_rows, size_t n_columns,
                      size_t offset);
void release(const subject *s);

extern const char OWNER[];

/* They end the program on a failure, and allow for the functions that the CPU leaves out. */
void must(junco_status status, const junco_error *error);
void begin(jn_device *device, jn_demands demands);
void finish(jn_device *device);

void expect(const char *name, bool holds);
void expect_close(const char *name, kind what, operand result);

/* Prints what was checked since the last call, and returns whether it all held. */
bool report(const char *name);

void check_products(const subject *s);
void check_rows(const subject *s);
void check_attention(const subject *s);
void check_delta_rule(const subject *s);
void check_contract(const subject *s);

#endif
