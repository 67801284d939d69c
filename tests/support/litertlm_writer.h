/* Builds .litertlm files in memory, whose graphs have nothing to run. It checks nothing, and aborts
 * if memory runs out. */
#ifndef TESTS_SUPPORT_LITERTLM_WRITER_H
#define TESTS_SUPPORT_LITERTLM_WRITER_H

#include "base/array.h"
#include "formats/litertlm.h"

/* Each string is optional. */
typedef struct made_section {
    unsigned type;
    const char *role, *constraint;
    const char *npu_maker, *npu_soc; /* of a graph */
    jn_str contents;                 /* of any other type */
} made_section;

/* Its header has the keys "author", which is "junco", and "offset", which is -2. The caller frees
 * the result. */
jn_bytes litertlm_write(const made_section *sections, size_t n_sections);

/* One with settings, a tokenizer, text compiled for an NPU, audio, and a section of a later kind.
 */
jn_bytes litertlm_sample(void);

#endif
