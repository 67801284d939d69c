#include "backends/cpu/cpu.h"

#include "base/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "platform/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The best tier that the CPU has, up to the one named. */
static junco_status choose_tier(jn_cpu *cpu, unsigned features, const char *name,
                                const char *source, junco_error *error)
{
    char names[80] = "";
    for (size_t i = 0; jn_tier_at(i); i++) {
        const jn_tier *tier = jn_tier_at(i);
        if ((tier->needs & features) == tier->needs) {
            cpu->kernels = tier->kernels;
        }
        if (name && strcmp(name, tier->kernels->name) == 0) {
            return JUNCO_OK;
        }
        const size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", tier->kernels->name);
    }
    if (name) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%s is \"%.40s\", which is not one of %s", source,
                       name, names);
    }
    return JUNCO_OK;
}

static size_t count_direct_tokens(const jn_kernels *kernels, unsigned features)
{
    enum {
        USUAL = 2,           /* unpacking a tile costs about as much as one direct product */
        WITH_FEW_LOADS = 14, /* a direct product has a load for each multiplication */
    };
    const size_t most = jn_max(kernels->most_direct_tokens, USUAL);
    return features & JN_CPU_FEW_LOADS ? jn_min(most, WITH_FEW_LOADS) : most;
}

junco_status jn_cpu_init(jn_cpu *cpu, size_t n_threads, const char *tier, junco_error *error)
{
    const char *name = tier ? tier : getenv("JUNCO_CPU");
    const unsigned features = jn_cpu_features();
    JN_TRY(choose_tier(cpu, features, name && *name ? name : NULL,
                       tier ? "the CPU tier" : "JUNCO_CPU", error));
    cpu->most_direct_tokens = count_direct_tokens(cpu->kernels, features);
    cpu->device = (jn_device){&jn_cpu_table, "CPU", cpu->kernels->name, true};
    JN_TRY(jn_pool_create(&cpu->pool, n_threads, error));
    if (!jn_pages_reserve(&cpu->scratch, jn_pool_size(cpu->pool), JN_SCRATCH_BYTES)) {
        return jn_fail_memory(error, "the threads");
    }
    return JUNCO_OK;
}

void jn_cpu_free(jn_cpu *cpu)
{
    jn_pool_destroy(cpu->pool);
    jn_pages_free(&cpu->scratch);
    jn_cpu_unreserve(cpu);
}

uint64_t jn_cpu_reserved_bytes(const jn_cpu *cpu)
{
    uint64_t bytes = cpu->partials.size_bytes;
    for (size_t i = 0; i < JN_COUNT(cpu->inputs); i++) {
        bytes += cpu->inputs[i].size_bytes;
    }
    return bytes;
}

void jn_cpu_unreserve(jn_cpu *cpu)
{
    jn_pages_free(&cpu->partials);
    for (size_t i = 0; i < JN_COUNT(cpu->inputs); i++) {
        jn_pages_free(&cpu->inputs[i]);
    }
}
