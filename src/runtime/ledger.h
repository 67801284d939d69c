/* What has run where, and why not elsewhere. Any thread may use it. Private to src/runtime. */
#ifndef JN_RUNTIME_LEDGER_H
#define JN_RUNTIME_LEDGER_H

#include "backends/device.h"
#include "platform/thread.h"
#include "runtime/places.h"

enum { JN_REASON_BYTES = 240, JN_DEVICE_NAME_BYTES = 96 };

/* A zeroed struct is of a part that has not run. */
typedef struct jn_usage {
    jn_tally tally;
    size_t n_layers;
    uint64_t n_tokens;
    float largest_input; /* that an NPU was spared, if any was past fp16's range */
} jn_usage;

typedef struct jn_entries {
    jn_usage usage[JN_N_SPOTS][JN_N_DEVICES];
    char reasons[JN_N_SPOTS][JN_N_DEVICES][JN_REASON_BYTES]; /* the latest for passing it over */
    char names[JN_N_DEVICES][JN_DEVICE_NAME_BYTES];
    bool is_emulated[JN_N_DEVICES];
    uint32_t n_rebuilt[JN_N_SPOTS][JN_N_DEVICES]; /* damaged entries of the cache */
    bool is_logged[JN_N_SPOTS][JN_N_DEVICES];
} jn_entries;

/* Start from a zeroed struct with a lock. */
typedef struct jn_ledger {
    jn_lock *lock;
    jn_entries entries;
} jn_ledger;

void jn_ledger_name(jn_ledger *ledger, jn_device_id id, const char *name, bool is_emulated);
void jn_ledger_rebuilt(jn_ledger *ledger, size_t spot, jn_device_id id);
void jn_ledger_pass_over(jn_ledger *ledger, size_t spot, jn_device_id id, const char *reason);

void jn_ledger_add(jn_ledger *ledger, size_t spot, jn_device_id id, const jn_usage *more);

/* As junco_engine_placement(). With `only_new`, it leaves out rows that it has given so before. */
junco_status jn_ledger_report(jn_ledger *ledger, const jn_chain chains[JN_N_SPOTS], bool only_new,
                              junco_placement_fn on_row, void *user, junco_error *error);

#endif
