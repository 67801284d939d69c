/* An engine's graphs for an NPU: compiling them ahead, counting them, and exporting them. */
#include "chat/engine.h"

#include "base/error.h"
#include "chat/options.h"
#include "runtime/offload/export.h"

junco_status junco_engine_compile(junco_engine *engine, double *progress, junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(progress, error);
    JN_TRY(jn_engine_require_model(engine, error));
    return jn_runtime_compile(engine->runtime, progress, error);
}

junco_status junco_engine_npu(junco_engine *engine, junco_npu_stats *stats, size_t struct_size,
                              junco_error *error)
{
    JN_REQUIRE(engine, error);
    JN_REQUIRE(stats, error);
    JN_TRY(jn_engine_require_model(engine, error));
    const junco_npu_stats now = jn_runtime_npu(engine->runtime);
    jn_struct_give(stats, struct_size, &now, sizeof now);
    return JUNCO_OK;
}

void junco_export_options_init(junco_export_options *options, size_t struct_size)
{
    const junco_export_options defaults = {.struct_size = struct_size};
    jn_struct_give(options, struct_size, &defaults, sizeof defaults);
}

junco_status junco_engine_export(junco_engine *engine, const junco_export_options *options,
                                 size_t *n_files, junco_error *error)
{
    JN_REQUIRE(n_files, error);
    *n_files = 0;
    JN_REQUIRE(engine, error);
    JN_TRY(jn_engine_require_model(engine, error));
    junco_export_options o = {0};
    JN_TRY(jn_options_take(&o, sizeof o, options, "junco_export_options", error));
    return jn_export(engine->runtime, &o, n_files, error);
}
