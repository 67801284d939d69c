/* junco-check-devices [--lib-dir DIR]... [--brief] [cpu] [vulkan] [fp16]
 *
 * Runs every operation on every device, or on those named, which then must be there: each tier of
 * the CPU, and Vulkan without and with fp16. It needs no files, so `adb push` can put it on a
 * phone. */
#include "vulkan/check/check.h"

#include "backends/cpu/cpu.h"
#include "backends/vulkan/vulkan.h"
#include "base/array.h"
#include "platform/cpu.h"
#include "platform/graphics.h"
#include "platform/library.h"
#include "support/random.h"

#include <stdio.h>
#include <string.h>

static bool check(const subject *s, const char *name)
{
    random_seed(1);
    check_products(s);
    check_rows(s);
    if (s->device != s->plain) {
        check_attention(s);
        check_delta_rule(s);
    }
    check_contract(s);
    return report(name);
}

static bool check_tiers(subject s)
{
    bool held = true;
    s.is_cpu = true;
    for (size_t i = 0; jn_tier_at(i); i++) {
        const char *name = jn_tier_at(i)->kernels->name;
        if (jn_tier_at(i)->needs & ~jn_cpu_features()) {
            printf("%s: skipped, since this CPU cannot run it\n", name);
            continue;
        }
        jn_cpu cpu = {0};
        junco_error error;
        must(jn_cpu_init(&cpu, 2, name, &error), &error);
        s.device = i == 0 ? s.plain : &cpu.device;
        held = check(&s, name) && held;
        jn_cpu_free(&cpu);
    }
    return held;
}

static bool check_vulkan(subject s, jn_device_options options, bool is_required)
{
    const char *name = s.allows_fp16 ? "fp16" : "vulkan";
    junco_error error;
    options.allows_fp16 = s.allows_fp16;
    const junco_status status = jn_vulkan_open(&s.device, &options, &error);
    if (status != JUNCO_OK) {
        const bool skips = status == JUNCO_ERR_UNSUPPORTED && !is_required;
        printf("%s: %s: %s\n", name, skips ? "skipped" : "failed", error.message);
        return skips;
    }
    char line[256];
    jn_vulkan_describe(s.device, line, sizeof line);
    printf("  %s, %s\n  %s\n", s.device->name, s.device->driver, line);
    fflush(stdout); /* in case the driver crashes */
    const bool held = check(&s, name);
    s.device->table->close(s.device);
    return held;
}

int main(int argc, char **argv)
{
    const char *folders[16];
    jn_device_options options = {.library_folders = folders};
    subject s = {0};
    bool cpu = false;
    bool vulkan = false;
    bool fp16 = false;
    for (int i = 1; i < argc; i++) {
        bool *flag = strcmp(argv[i], "--brief") == 0  ? &s.is_brief
                     : strcmp(argv[i], "cpu") == 0    ? &cpu
                     : strcmp(argv[i], "vulkan") == 0 ? &vulkan
                     : strcmp(argv[i], "fp16") == 0   ? &fp16
                                                      : NULL;
        if (flag) {
            *flag = true;
        } else if (strcmp(argv[i], "--lib-dir") == 0 && i + 1 < argc &&
                   options.n_library_folders < JN_COUNT(folders)) {
            folders[options.n_library_folders++] = argv[++i];
        } else {
            fputs("usage: junco-check-devices [--lib-dir DIR]... [--brief] [cpu] [vulkan] [fp16]\n",
                  stderr);
            return 2;
        }
    }
    char loader[JN_LIBRARY_PATH_BYTES];
    if (options.n_library_folders &&
        !jn_library_locate(folders, options.n_library_folders, jn_vulkan_loader_names, loader)) {
        puts("no --lib-dir has a Vulkan loader, so the system's is used");
    }
    jn_cpu plain = {0};
    junco_error error;
    must(jn_cpu_init(&plain, 1, "c", &error), &error);
    s.plain = &plain.device;
    const bool all = !cpu && !vulkan && !fp16;
    bool held = !(all || cpu) || check_tiers(s);
    held = (!(all || vulkan) || check_vulkan(s, options, !all)) && held;
    s.allows_fp16 = true;
    held = (!(all || fp16) || check_vulkan(s, options, !all)) && held;
    jn_cpu_free(&plain);
    return !held;
}
