/* The cache of compiled graphs: a folder for each, with a checksum. Any of them may be deleted at
 * any time, and several processes may share them. Private to src/runtime. */
#ifndef JN_RUNTIME_OFFLOAD_SHELF_H
#define JN_RUNTIME_OFFLOAD_SHELF_H

#include "platform/folder.h"
#include "runtime/offload/tasks.h"

typedef struct jn_entry {
    char shelf[JN_PATH_BYTES];
    char path[JN_PATH_BYTES];
} jn_entry;

/* Where that route keeps the graph, under `options->cache_folder`. */
junco_status jn_entry_locate(jn_entry *entry, const jn_device_options *options, jn_device_id id,
                             const jn_npu *npu, const jn_graph *graph, junco_error *error);

typedef enum jn_entry_state { JN_ENTRY_MISSING, JN_ENTRY_DAMAGED, JN_ENTRY_WHOLE } jn_entry_state;

/* A damaged entry is deleted. A whole one gives its ranges, and counts as used just now. */
jn_entry_state jn_entry_check(const jn_entry *entry, jn_ranges *ranges);

/* Compiles the graph into the entry, and deletes the least recently used of the others until the
 * shelf holds at most `most_bytes`. */
junco_status jn_entry_make(const jn_entry *entry, jn_npu *npu, const jn_graph *graph,
                           jn_ranges ranges, uint64_t most_bytes, junco_error *error);

#endif
