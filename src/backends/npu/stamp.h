/* Telling, without loading them, that a route's libraries have changed. */
#ifndef JN_BACKENDS_NPU_STAMP_H
#define JN_BACKENDS_NPU_STAMP_H

#include <stddef.h>
#include <stdint.h>

/* Hashes the names, sizes and times of the files in the folders whose names contain `word`. */
uint64_t jn_stamp_files(const char *const *folders, size_t n_folders, const char *word);

#endif
