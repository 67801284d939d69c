/* The element types of GGUF tensors. */
#ifndef JN_FORMATS_TENSOR_TYPE_H
#define JN_FORMATS_TENSOR_TYPE_H

#include <stdbool.h>
#include <stdint.h>

/* The types that junco runs, numbered as in the file. */
typedef enum jn_type {
    JN_F32 = 0,
    JN_F16 = 1,
    JN_Q4_0 = 2,
    JN_Q4_1 = 3,
    JN_Q5_0 = 6,
    JN_Q5_1 = 7,
    JN_Q8_0 = 8,
    JN_Q2_K = 10,
    JN_Q3_K = 11,
    JN_Q4_K = 12,
    JN_Q5_K = 13,
    JN_Q6_K = 14,
    JN_IQ4_NL = 20,
    JN_IQ4_XS = 23,
    JN_BF16 = 30,
} jn_type;

enum { JN_TYPE_LIMIT = JN_BF16 + 1 }; /* the size of a table indexed by jn_type */

typedef struct jn_type_info {
    const char *name;
    uint32_t block_values;
    uint32_t block_bytes;
    bool runs; /* it is a jn_type; the others can only be sized and named */
} jn_type_info;

/* Describes the type with this id in a file, or returns NULL for an unknown or retired id. */
const jn_type_info *jn_type_find(uint32_t id);

#endif
