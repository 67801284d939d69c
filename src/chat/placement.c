/* Where an engine's parts have run, and what this machine has to run them on. */
#include "chat/engine.h"

#include "backends/cpu/kernels.h"
#include "backends/npu/chips.h"
#include "base/array.h"
#include "base/error.h"
#include "chat/options.h"
#include "platform/cpu.h"
#include "platform/library.h"
#include "runtime/accelerators.h"

#include <stdio.h>
#include <string.h>

junco_status junco_engine_placement(junco_engine *engine, junco_placement_fn on_row, void *user,
                                    junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(on_row, error);
    if (engine->litertlm) {
        jn_lm_report_give(&engine->litertlm->report, false, on_row, user);
        return JUNCO_OK;
    }
    JN_TRY(jn_engine_require_model(engine, error));
    return jn_runtime_report(engine->runtime, false, on_row, user, error);
}

junco_status junco_engine_set_profiling(junco_engine *engine, bool is_on, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_TRY(jn_engine_require_model(engine, error));
    jn_profile_enable(jn_runtime_profile(engine->runtime), is_on);
    return JUNCO_OK;
}

junco_status junco_engine_profile(junco_engine *engine, junco_profile_fn on_row, void *user,
                                  junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(on_row, error);
    JN_TRY(jn_engine_require_model(engine, error));
    return jn_profile_report(jn_runtime_profile(engine->runtime), on_row, user, error);
}

static void log_row(void *user, const junco_placement_row *row)
{
    const junco_engine *engine = user;
    engine->log(engine->log_user,
                row->is_fallback || row->unverified ? JUNCO_LOG_WARNING : JUNCO_LOG_INFO,
                row->summary);
}

void jn_engine_log_placement(junco_engine *engine)
{
    if (engine->log && engine->litertlm) {
        jn_lm_report_give(&engine->litertlm->report, true, log_row, engine);
    } else if (engine->log) {
        (void)jn_runtime_report(engine->runtime, true, log_row, engine, NULL);
    }
}

typedef struct survey {
    void (*on_finding)(void *user, const junco_finding *finding);
    void *user;
} survey;

static void survey_cpu(const survey *s)
{
    for (size_t i = 0; jn_tier_at(i); i++) {
        const jn_tier *tier = jn_tier_at(i);
        const bool has = (tier->needs & jn_cpu_features()) == tier->needs;
        s->on_finding(s->user, &(junco_finding){"kernels", tier->kernels->name, has,
                                                has ? "" : "this CPU lacks their instructions"});
    }
    jn_cores cores;
    char detail[80];
    jn_cores_find(&cores);
    snprintf(detail, sizeof detail, "%zu thread%s%s", cores.n_threads,
             cores.n_threads == 1 ? "" : "s",
             cores.left_out_small ? ", without the small cores" : "");
    s->on_finding(s->user, &(junco_finding){"device", jn_device_names[JN_ON_CPU], true, detail});
}

static void survey_accelerator(const survey *s, jn_device_id id, const jn_device_options *options)
{
    const jn_accelerator_kind *kind = jn_accelerator_kind_of(id);
    jn_device *device = NULL;
    junco_error error;
    const bool is_present = kind->open(&device, options, &error) == JUNCO_OK;
    if (is_present) {
        char traits[256];
        kind->describe(device, traits, sizeof traits);
        jn_set_error(&error, JUNCO_OK, "%s; %s; %s", device->name, device->driver, traits);
        device->table->close(device);
    }
    s->on_finding(s->user,
                  &(junco_finding){"device", jn_device_names[id], is_present, error.message});
}

static void survey_npus(const survey *s, const jn_device_options *options)
{
    char chip[32];
    char row[400];
    bool is_known = false;
    jn_chip_describe(options->soc, row, sizeof row, &is_known);
    s->on_finding(s->user,
                  &(junco_finding){"chip", jn_chip_name(options->soc, chip) ? chip : "unknown",
                                   is_known, row});
    for (jn_device_id id = JN_ON_QNN; id < JN_N_DEVICES; id++) {
        jn_npu *npu = NULL;
        junco_error error;
        const bool is_present = jn_npu_kind_of(id)->open(&npu, options, true, &error) == JUNCO_OK;
        if (is_present) {
            jn_set_error(&error, JUNCO_OK, "%s; %s", npu->name, npu->version);
            npu->table->close(npu);
        }
        s->on_finding(s->user,
                      &(junco_finding){"device", jn_device_names[id], is_present, error.message});
    }
}

static void survey_libraries(const survey *s)
{
    static const struct {
        const char *library, *function, *purpose;
    } wanted[] = {
        {JN_LIBANDROID, "AThermal_getThermalHeadroom", "thermal headroom, from Android 12"},
        {JN_LIBANDROID, "APerformanceHint_getManager", "performance hints, from Android 13"},
        {"libnativewindow.so", "AHardwareBuffer_allocate", "hardware buffers, on Android"},
    };
    for (size_t i = 0; i < JN_COUNT(wanted); i++) {
        void (*function)(void) = NULL;
        const bool has = jn_library_find(wanted[i].library, wanted[i].function, (void *)&function);
        s->on_finding(s->user,
                      &(junco_finding){"library", wanted[i].library, has, wanted[i].purpose});
    }
}

static void survey_litertlm(const survey *s, const jn_device_options *options)
{
    jn_lm_library library;
    junco_error error;
    const bool has = jn_lm_library_open(&library, options, &error) == JUNCO_OK;
    s->on_finding(s->user, &(junco_finding){"library", JN_LM_LIBRARY, has,
                                            has ? jn_lm_abi_name(&library) : error.message});
}

junco_status junco_survey(const junco_engine_options *options,
                          void (*on_finding)(void *user, const junco_finding *finding), void *user,
                          junco_error *error)
{
    JN_REQUIRE(on_finding, error);
    junco_engine_options o;
    JN_TRY(jn_engine_options_take(&o, options, error));
    jn_arena arena = {0};
    jn_device_options devices;
    const junco_status status = jn_device_options_take(&devices, &o, &arena, error);
    if (status == JUNCO_OK) {
        const survey s = {on_finding, user};
        devices.cache_folder = NULL;
        survey_cpu(&s);
        survey_accelerator(&s, JN_ON_GPU, &devices);
        survey_npus(&s, &devices);
        survey_libraries(&s);
        survey_litertlm(&s, &devices);
    }
    jn_arena_free(&arena);
    return status;
}
