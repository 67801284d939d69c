#include "backends/npu/litert_plugin.h"

#include "backends/npu/tflite.h"
#include "base/error.h"
#include "platform/folder.h"
#include "platform/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DISPATCH "libLiteRtDispatch_"
#define PLUGIN "libLiteRtCompilerPlugin_"

typedef struct search {
    jn_lrt_maker *maker;
    size_t n_found;
} search;

static void note_dispatch(void *user, const jn_folder_entry *entry)
{
    search *s = user;
    const size_t size = strlen(entry->name);
    if (strncmp(entry->name, DISPATCH, strlen(DISPATCH)) == 0 &&
        strcmp(entry->name + size - 3, ".so") == 0) {
        snprintf(s->maker->name, sizeof s->maker->name, "%.*s", (int)(size - 3 - strlen(DISPATCH)),
                 entry->name + strlen(DISPATCH));
        s->n_found++;
    }
}

junco_status jn_lrt_find_maker(jn_lrt_maker *maker, const jn_device_options *options,
                               junco_error *error)
{
    search s = {maker, 0};
    for (size_t i = 0; i < options->n_library_folders && s.n_found == 0; i++) {
        maker->dispatch_folder = options->library_folders[i];
        jn_folder_list(maker->dispatch_folder, note_dispatch, &s);
    }
    if (s.n_found == 0) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "LiteRT has no way to an NPU: no library folder holds " DISPATCH
                       "MAKER.so; add the chip maker's, with its " PLUGIN "MAKER.so");
    }
    if (s.n_found > 1) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "\"%.200s\" holds several " DISPATCH "MAKER.so, of which LiteRT would take "
                       "any; keep only this chip's",
                       maker->dispatch_folder);
    }
    char name[sizeof PLUGIN + sizeof maker->name + 3];
    char path[JN_LIBRARY_PATH_BYTES];
    snprintf(name, sizeof name, PLUGIN "%s.so", maker->name);
    for (size_t i = 0; i < options->n_library_folders; i++) {
        maker->plugin_folder = options->library_folders[i];
        if (jn_library_locate(&maker->plugin_folder, 1, (const char *[]){name, NULL}, path)) {
            return JUNCO_OK;
        }
    }
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "LiteRT cannot compile for the NPU: no library folder holds %s; add it", name);
}

/* Moves the file that LiteRT cached, some folders down, to the path in `user`. */
static void lift(void *user, const jn_folder_entry *entry)
{
    if (entry->is_folder) {
        jn_folder_list(entry->path, lift, user);
        jn_folder_remove(entry->path);
    } else if (strstr(entry->name, ".tflite")) {
        (void)jn_folder_move(entry->path, user);
    }
}

/* What the plugin took has become custom operations. The rest would be left to the CPU. */
static junco_status check_whole(const jn_lrt_api *api, jn_lrt_model *model, junco_error *error)
{
    enum { CUSTOM = 32 };
    jn_lrt_subgraph *body = NULL;
    size_t n_operations = 0;
    int code = CUSTOM;
    int result = api->get_subgraph(model, 0, &body);
    result = result ? result : api->count_operations(body, &n_operations);
    for (size_t i = 0; i < n_operations && result == 0 && code == CUSTOM; i++) {
        jn_lrt_operation *operation = NULL;
        result = api->get_operation(body, i, &operation);
        result = result ? result : api->get_code(operation, &code);
    }
    JN_TRY(jn_lrt_check(result, "list a graph's operations", error));
    const char *name = jn_tflite_operation_name(code);
    return code == CUSTOM ? JUNCO_OK
                          : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                                    "LiteRT's compiler plugin does not take the operation %s "
                                    "(number %d); use LiteRT 2.3 or later, or another device",
                                    name ? name : "that it added", code);
}

static junco_status check_result(const jn_lrt_api *api, jn_lrt_environment *environment,
                                 const char *folder, junco_error *error)
{
    jn_bytes file = {0};
    jn_lrt_graph g = {0};
    junco_status status = jn_folder_read(folder, JN_LRT_GRAPH_FILE, &file, error);
    if (status == JUNCO_ERR_IO) {
        status = jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                         "LiteRT's compiler plugin compiled nothing; check that it is of LiteRT's "
                         "release, that the chip maker's libraries are beside it, and that the "
                         "cache has free space");
    }
    if (status == JUNCO_OK) {
        status = jn_lrt_check(api->create_model(environment, file.items, file.count, &g.model),
                              "read what its plugin compiled", error);
    }
    if (status == JUNCO_OK) {
        status = check_whole(api, g.model, error);
    }
    jn_lrt_clear(api, &g);
    free(file.items);
    return status;
}

/* LiteRT compiles only on its way to running, but caches the code first. So this environment has a
 * cache and no back end: it fails once the file is there, and never starts the NPU. */
junco_status jn_lrt_apply_plugin(const jn_lrt_api *api, const char *plugin_folder,
                                 bool is_sustained, const jn_graph *graph, const char *folder,
                                 junco_error *error)
{
    char path[JN_PATH_BYTES];
    if (!jn_path_join(path, folder, JN_LRT_GRAPH_FILE)) {
        return jn_fail(error, JUNCO_ERR_IO, "the cache's path is too long; use a shorter one");
    }
    jn_lrt_environment *environment = NULL;
    JN_TRY(jn_lrt_make_environment(api, JN_LRT_NOTHING,
                                   (jn_lrt_places){.plugin = plugin_folder, .cache = folder},
                                   &environment, error));
    jn_bytes file = {0};
    jn_lrt_graph g = {0};
    junco_status status = jn_write_tflite(&file, graph, error);
    if (status == JUNCO_OK) {
        status = jn_lrt_check(api->create_model(environment, file.items, file.count, &g.model),
                              "read a graph", error);
    }
    if (status == JUNCO_OK) {
        (void)jn_lrt_compile(api, environment, &g, JN_LRT_NPU, is_sustained);
    }
    jn_lrt_clear(api, &g);
    free(file.items);
    if (status == JUNCO_OK) {
        jn_folder_list(folder, lift, path);
        status = check_result(api, environment, folder, error);
    }
    api->destroy_environment(environment);
    return status;
}
