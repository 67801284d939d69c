#include "backends/npu/litert_api.h"

#include "base/array.h"
#include "base/error.h"
#include "platform/library.h"

junco_status jn_lrt_load(jn_lrt_api *api, const char *library, junco_error *error)
{
    /* The first came in the release in which CreateModelFromBuffer gained a parameter. */
    void (*unused)(void) = NULL;
#define ENTRY(name, field, result, parameters) {"LiteRt" #name, &api->field},
    const struct {
        const char *name;
        void *function;
    } entries[] = {{"LiteRtCreateModelFromFd", &unused}, JN_LRT_FUNCTIONS(ENTRY)};
#undef ENTRY
    if (!jn_library_find(library, "LiteRtCreateEnvironment", &unused)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%.300s was not found or does not load; add LiteRT 2.3 or later to the app, "
                       "or name its folder with --lib-dir",
                       library);
    }
    for (size_t i = 0; i < JN_COUNT(entries); i++) {
        if (!jn_library_find(library, entries[i].name, entries[i].function)) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "%.300s is too old: it lacks %s; use LiteRT 2.3 or later", library,
                           entries[i].name);
        }
    }
    return JUNCO_OK;
}

junco_status jn_lrt_check(int result, const char *what, junco_error *error)
{
    enum { OUT_OF_MEMORY = 2 };
    if (result == 0) {
        return JUNCO_OK;
    }
    const junco_status status = result == OUT_OF_MEMORY ? JUNCO_ERR_MEMORY : JUNCO_ERR_UNSUPPORTED;
    return jn_fail(error, status,
                   "LiteRT could not %s (status %d); check that its libraries are of one release "
                   "and that the chip maker's are beside them, or use another device",
                   what, result);
}

junco_status jn_lrt_make_environment(const jn_lrt_api *api, jn_lrt_hardware hardware,
                                     jn_lrt_places places, jn_lrt_environment **out,
                                     junco_error *error)
{
    enum { PLUGIN_FOLDER = 0, DISPATCH_FOLDER = 1, CACHE_FOLDER = 18 };
    enum { BACK_ENDS = 24, LEAST_SEVERITY = 25, SILENT = 4, NUMBER = 2, TEXT = 8 };
    const jn_lrt_setting folders[] = {{PLUGIN_FOLDER, {TEXT, .text = places.plugin}},
                                      {DISPATCH_FOLDER, {TEXT, .text = places.dispatch}},
                                      {CACHE_FOLDER, {TEXT, .text = places.cache}}};
    jn_lrt_setting settings[2 + JN_COUNT(folders)] = {{LEAST_SEVERITY, {NUMBER, .number = SILENT}},
                                                      {BACK_ENDS, {NUMBER, .number = hardware}}};
    int n_settings = 2;
    for (size_t i = 0; i < JN_COUNT(folders); i++) {
        if (folders[i].value.text) {
            settings[n_settings++] = folders[i];
        }
    }
    return jn_lrt_check(api->create_environment(n_settings, settings, out), "start", error);
}

static void keep_text(void *text)
{
    (void)text;
}

int jn_lrt_compile(const jn_lrt_api *api, jn_lrt_environment *environment, jn_lrt_graph *graph,
                   jn_lrt_hardware hardware, bool is_sustained)
{
    /* In TOML. Errors go to a buffer, and not to stderr. XNNPACK is left out because it announces
     * itself there whatever the settings. Qualcomm's mode 1 is sustained speed, and 2 a burst. */
    const char *const sections[][2] = {
        {"runtime_options_string", "error_reporter_mode = 2\n"},
        {"xnnpack", "kernel_mode = \"builtin\"\n"},
        {"qualcomm", is_sustained ? "log_level = 0\nhtp_performance_mode = 1\n"
                                  : "log_level = 0\nhtp_performance_mode = 2\n"}};
    int result = api->create_options(&graph->options);
    result = result ? result : api->set_hardware(graph->options, (int)hardware);
    for (size_t i = 0; i < JN_COUNT(sections) && result == 0; i++) {
        jn_lrt_section *section = NULL;
        result = api->create_section(sections[i][0], (void *)sections[i][1], keep_text, &section);
        result = result ? result : api->add_section(graph->options, section);
    }
    return result
               ? result
               : api->create_compiled(environment, graph->model, graph->options, &graph->compiled);
}

void jn_lrt_clear(const jn_lrt_api *api, jn_lrt_graph *graph)
{
    if (graph->compiled) {
        api->destroy_compiled(graph->compiled);
    }
    if (graph->options) {
        api->destroy_options(graph->options);
    }
    if (graph->model) {
        api->destroy_model(graph->model);
    }
    *graph = (jn_lrt_graph){0};
}
