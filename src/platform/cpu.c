#include "platform/cpu.h"

#include "base/array.h"
#include "base/sizes.h"
#include "platform/sysfs.h"

#include <sched.h>
#include <stdio.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

unsigned jn_cpu_features(void)
{
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE6 };
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
        !__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
        return 0;
    }
    unsigned maker = 0;
    (void)__get_cpuid_max(0, &maker);
    unsigned saved = 0; /* the registers that the operating system keeps for each thread */
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    return (has(saved, SAVES_YMM) && has(b, bit_AVX2) ? JN_CPU_AVX2 : 0U) |
           (has(saved, SAVES_ZMM) && has(b, bit_AVX512F | bit_AVX512BW) ? JN_CPU_AVX512 : 0U) |
           (has(c, bit_AVX512VNNI) ? JN_CPU_VNNI : 0U) |
           (maker == signature_INTEL_ebx ? JN_CPU_FEW_LOADS : 0U);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

unsigned jn_cpu_features(void)
{
    enum { DOTPROD_BIT = 20, I8MM_BIT = 13 }; /* older headers lack their names */
    return ((getauxval(AT_HWCAP) >> DOTPROD_BIT) & 1 ? JN_CPU_DOTPROD : 0U) |
           ((getauxval(AT_HWCAP2) >> I8MM_BIT) & 1 ? JN_CPU_I8MM : 0U);
}
#else
unsigned jn_cpu_features(void)
{
    return 0;
}
#endif

static size_t core_number(const char *sys, size_t core, const char *name, size_t fallback)
{
    char folder[400];
    unsigned long long numbers[2];
    snprintf(folder, sizeof folder, "%s/devices/system/cpu/cpu%zu", sys, core);
    return jn_sysfs_numbers(folder, name, numbers) ? (size_t)numbers[0] : fallback;
}

/* By maker and part in MIDR_EL1: Cortex-A53, A35, A55, A510 and A520, and Qualcomm's versions. */
static bool is_in_order(size_t midr)
{
    static const size_t designs[] = {0x41D03, 0x41D04, 0x41D05, 0x41D46,
                                     0x41D80, 0x51801, 0x51803, 0x51805};
    const size_t design = ((midr >> 24) & 0xFF) << 12 | ((midr >> 4) & 0xFFF);
    for (size_t i = 0; i < JN_COUNT(designs); i++) {
        if (design == designs[i]) {
            return true;
        }
    }
    return false;
}

/* A core is small if its design is, or if it has under half the capacity of the largest. */
static void leave_out_small(jn_cores *cores, const char *sys)
{
    size_t largest = 0;
    for (size_t i = 0; i < JN_MAX_CORES; i++) {
        largest = jn_max(largest, cores->chosen[i] ? core_number(sys, i, "cpu_capacity", 0) : 0);
    }
    jn_cores large = *cores;
    bool any_large = false;
    for (size_t i = 0; i < JN_MAX_CORES; i++) {
        if (large.chosen[i] &&
            (2 * core_number(sys, i, "cpu_capacity", largest) < largest ||
             is_in_order(core_number(sys, i, "regs/identification/midr_el1", 0)))) {
            large.chosen[i] = false;
            large.left_out_small = true;
        }
        any_large = any_large || large.chosen[i];
    }
    if (any_large) {
        *cores = large;
    }
}

void jn_cores_narrow(jn_cores *cores, const char *sys)
{
    leave_out_small(cores, sys);
    /* Hardware threads of one core share its multipliers, so they count once. */
    bool counted[JN_MAX_CORES] = {false};
    size_t n = 0;
    for (size_t i = 0; i < JN_MAX_CORES; i++) {
        if (cores->chosen[i]) {
            const size_t first =
                core_number(sys, i, "topology/thread_siblings_list", i) % JN_MAX_CORES;
            n += !counted[first];
            counted[first] = true;
        }
    }
    unsigned long long quota[2]; /* a container's: so many microseconds in every so many */
    if (jn_sysfs_numbers(sys, "fs/cgroup/cpu.max", quota) && quota[0] && quota[1]) {
        n = jn_min(n, jn_divide_up((size_t)quota[0], (size_t)quota[1]));
    }
    cores->n_threads = jn_max(n, 1);
}

void jn_cores_find(jn_cores *cores)
{
    *cores = (jn_cores){0};
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        for (size_t i = 0; i < jn_min(JN_MAX_CORES, CPU_SETSIZE); i++) {
            cores->chosen[i] = CPU_ISSET(i, &allowed);
        }
    }
    jn_cores_narrow(cores, "/sys");
}

void jn_cores_confine(const jn_cores *cores)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (size_t i = 0; i < jn_min(JN_MAX_CORES, CPU_SETSIZE); i++) {
        if (cores->chosen[i]) {
            CPU_SET(i, &set);
        }
    }
    (void)sched_setaffinity(0, sizeof set, &set);
}
