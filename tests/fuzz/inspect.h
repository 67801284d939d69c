/* Lists all that a model's file holds, as `junco inspect` does. */
#ifndef TESTS_FUZZ_INSPECT_H
#define TESTS_FUZZ_INSPECT_H

#include "fuzz/memory_file.h"
#include "junco.h"

/* A file that opens must not be taken for one that is still being copied. */
static inline void inspect(const uint8_t *data, size_t size)
{
    const memory_file file = memory_file_of(data, size);
    uint64_t whole_bytes = 0;
    junco_inspection *inspection = NULL;
    junco_error error;
    const bool is_whole =
        junco_file_whole_size(file.path, &whole_bytes, &error) == JUNCO_OK && whole_bytes <= size;
    bool has_more = junco_inspection_open(&inspection, file.path, &error) == JUNCO_OK;
    if (has_more && !is_whole) {
        abort();
    }
    for (size_t i = 0; has_more; i++) {
        const junco_metadata *metadata = NULL;
        const junco_tensor_info *tensor = NULL;
        const junco_section_info *section = NULL;
        (void)junco_inspection_metadata(inspection, i, &metadata, &error);
        (void)junco_inspection_tensor(inspection, i, &tensor, &error);
        (void)junco_inspection_section(inspection, i, &section, &error);
        has_more = metadata || tensor || section;
    }
    junco_inspection_close(inspection);
    (void)close(file.fd);
}

#endif
