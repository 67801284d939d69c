#include "backends/npu/qnn_runtime.h"

#include "base/error.h"
#include "base/hash.h"
#include "platform/environment.h"
#include "platform/library.h"
#include "platform/thread.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROVIDER "QNNExecutionProvider"
#define REMEDY "check that it and Qualcomm's libraries belong together, or use another device"

enum { PLUGIN, BACK_END, CORE, N_LIBRARIES };

static const struct {
    const char *name, *wheel, *artifact;
} libraries[N_LIBRARIES] = {
    [PLUGIN] = {"libonnxruntime_providers_qnn.so", "onnxruntime-qnn",
                "com.qualcomm.qti:onnxruntime-android-qnn"},
    [BACK_END] = {"libQnnHtp.so", "onnxruntime-qnn", "com.qualcomm.qti:qnn-runtime"},
    [CORE] = {"libonnxruntime.so", "onnxruntime", "com.microsoft.onnxruntime:onnxruntime-android"},
};

/* The plugin changes state of its own as it makes a session, so `making` covers that as well as
 * loading the libraries. Any thread may log. */
static struct {
    _Atomic(jn_lock *) making, logging;
    jn_qnn_runtime runtime; /* constant once it has a device */
    jn_ort_env *env;
    jn_found_library found[N_LIBRARIES];
    char first_logged[200];
} process;

static const jn_ort_api *const api = &process.runtime.api;

static bool make_lock(_Atomic(jn_lock *) *place)
{
    jn_lock *none = NULL;
    jn_lock *lock = *place ? NULL : jn_lock_create();
    if (!atomic_compare_exchange_strong(place, &none, lock)) {
        jn_lock_destroy(lock);
    }
    return *place != NULL;
}

/* The cause of a failure is often only in the log. */
static void on_log(void *user, unsigned level, const char *category, const char *id,
                   const char *place, const char *message)
{
    (void)user, (void)category, (void)id, (void)place;
    jn_lock_acquire(process.logging);
    if (level >= JN_ORT_LOG_ERRORS && !process.first_logged[0]) {
        jn_copy_text(process.first_logged, sizeof process.first_logged, message);
    }
    jn_lock_release(process.logging);
}

/* Gives the first error that was logged since the last call, in brackets, or "". */
static void take_log(char *out, size_t size)
{
    jn_lock_acquire(process.logging);
    const char *text = process.first_logged;
    snprintf(out, size, *text ? " (%.*s)" : "%.*s", (int)strcspn(text, "\n"), text);
    process.first_logged[0] = '\0';
    jn_lock_release(process.logging);
}

junco_status jn_qnn_check(jn_ort_status status, const char *doing, junco_error *error)
{
    if (!status) {
        return JUNCO_OK;
    }
    char logged[128];
    take_log(logged, sizeof logged);
    /* The cause comes last, after places in the source or a node's long name. */
    char message[200];
    const char *text = api->GetErrorMessage(status);
    const size_t size = strcspn(text, "\n");
    const size_t skipped = size < sizeof message - 4 ? 0 : size - (sizeof message - 4);
    snprintf(message, sizeof message, "%s%.*s", skipped ? "..." : "", (int)(size - skipped),
             text + skipped);
    api->ReleaseStatus(status);
    if (strstr(message, "bad_alloc")) {
        return jn_fail_memory(error, "Qualcomm's runtime");
    }
    const bool is_repeated =
        strstr(logged, "Non-zero status") || (*logged && strncmp(logged + 2, message, 32) == 0);
    return jn_fail(error, JUNCO_ERR_IO, "ONNX Runtime could not %s: %s%s; " REMEDY, doing, message,
                   is_repeated ? "" : logged);
}

static junco_status find(const jn_device_options *options, jn_found_library found[N_LIBRARIES],
                         junco_error *error)
{
    for (size_t i = 0; i < N_LIBRARIES; i++) {
        if (!jn_library_search(options->library_folders, options->n_library_folders,
                               libraries[i].name, &found[i])) {
#ifdef __ANDROID__
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "%s was not found; add %s to the app, with its libraries extracted",
                           libraries[i].name, libraries[i].artifact);
#else
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "%s was not found; install the Python package %s, and give the "
                           "library's folder with --lib-dir",
                           libraries[i].name, libraries[i].wheel);
#endif
        }
    }
    return JUNCO_OK;
}

junco_status jn_qnn_find(const jn_device_options *options, junco_error *error)
{
    jn_found_library found[N_LIBRARIES];
    return find(options, found, error);
}

uint64_t jn_qnn_libraries_hash(const jn_device_options *options)
{
    jn_found_library found[N_LIBRARIES] = {0};
    (void)find(options, found, NULL);
    return jn_hash(JN_HASH_START, found, sizeof found);
}

static junco_status fail_to_load(const char *path, junco_error *error)
{
    return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                   "\"%.300s\" cannot be loaded; check that it is whole and built for this system",
                   path);
}

/* Each entry of QnnInterface_getProviders() starts like this. */
typedef struct back_end {
    uint32_t id;
    const char *name;
    uint32_t core_version[3];
    uint32_t version[3];
} back_end;

/* Loading it here also spares every session from loading it again. */
static junco_status load_back_end(const back_end **out, junco_error *error)
{
    const char *path = process.found[BACK_END].path;
    char folder[JN_PATH_BYTES];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    if (!JN_QNN_IS_EMULATED && !jn_dsp_folder_add(folder)) {
        return jn_fail_memory(error, "the environment");
    }
    uint64_t (*list)(const back_end ***entries, uint32_t *n_entries) = NULL;
    const back_end **entries = NULL;
    uint32_t n_entries = 0;
    /* The emulator greets on stdout as it loads, and has no switch for that. */
    if (!jn_library_find_quietly(path, "QnnInterface_getProviders", &list) ||
        list(&entries, &n_entries) != 0 || n_entries == 0) {
        return fail_to_load(path, error);
    }
    *out = entries[0];
    return JUNCO_OK;
}

static junco_status load_core(junco_error *error)
{
    const char *path = process.found[CORE].path;
    const jn_ort_base *(*get_base)(void) = NULL;
    /* The switch in the interface comes too late for the first event. */
    if (!jn_variable_set("ORT_DISABLE_TELEMETRY", "1")) {
        return jn_fail_memory(error, "the environment");
    }
    if (!jn_library_find(path, "OrtGetApiBase", &get_base)) {
        return fail_to_load(path, error);
    }
    /* An old release prints when it is asked for a table that it lacks. */
    const char *release = get_base()->release();
    const bool is_old =
        strncmp(release, "1.", 2) == 0 && strtol(release + 2, NULL, 10) < JN_ORT_VERSION;
    void (*const *table)(void) = is_old ? NULL : get_base()->table(JN_ORT_VERSION);
    if (!table) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "ONNX Runtime is release %.20s; install 1.%d or later", release,
                       JN_ORT_VERSION);
    }
#define TAKE(place, name, result, ...)                                                             \
    process.runtime.api.name = (result (*)(__VA_ARGS__))table[place];
    JN_ORT_FUNCTIONS(TAKE)
#undef TAKE
    JN_TRY(jn_qnn_check(
        api->CreateEnvWithCustomLogger(on_log, NULL, JN_ORT_LOG_ERRORS, "junco", &process.env),
        "start", error));
    return jn_qnn_check(api->DisableTelemetryEvents(process.env), "turn telemetry off", error);
}

/* The emulator goes by the CPU's entry. */
static junco_status find_device(const jn_ort_device **out, bool *has_plugin, junco_error *error)
{
    const jn_ort_device *const *devices = NULL;
    size_t n_devices = 0;
    JN_TRY(
        jn_qnn_check(api->GetEpDevices(process.env, &devices, &n_devices), "list devices", error));
    for (size_t i = 0; i < n_devices; i++) {
        const unsigned type = api->HardwareDevice_Type(api->EpDevice_Device(devices[i]));
        if (strcmp(api->EpDevice_EpName(devices[i]), PROVIDER) == 0) {
            *has_plugin = true;
            const unsigned best = JN_QNN_IS_EMULATED ? JN_ORT_HARDWARE_CPU : JN_ORT_HARDWARE_NPU;
            *out = type == best || (!*out && type == JN_ORT_HARDWARE_CPU) ? devices[i] : *out;
        }
    }
    return JUNCO_OK;
}

static junco_status start(const jn_device_options *options, junco_error *error)
{
    jn_qnn_runtime *runtime = &process.runtime;
    JN_TRY(find(options, process.found, error));
    void (*allocate)(void) = NULL;
    runtime->shares_memory = jn_library_find("libcdsprpc.so", "rpcmem_alloc", &allocate);
    if (!JN_QNN_IS_EMULATED && !runtime->shares_memory) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "libcdsprpc.so, the driver of Qualcomm's NPU, cannot be loaded; on a "
                       "Snapdragon, name it in the manifest with <uses-native-library>");
    }
    /* In the other order libgcc_s binds to the back end's own unwinder, and exceptions crash. */
    const back_end *htp = NULL;
    JN_TRY(process.env ? JUNCO_OK : load_core(error));
    JN_TRY(load_back_end(&htp, error));

    const jn_ort_device *device = NULL;
    bool has_plugin = false; /* the app may use it too */
    JN_TRY(find_device(&device, &has_plugin, error));
    if (!has_plugin) {
        JN_TRY(jn_qnn_check(api->RegisterExecutionProviderLibrary(process.env, PROVIDER,
                                                                  process.found[PLUGIN].path),
                            "load its QNN plugin", error));
        JN_TRY(find_device(&device, &has_plugin, error));
    }
    if (!device) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "Qualcomm's plugin finds no NPU on this device; use another route");
    }
    snprintf(runtime->version, sizeof runtime->version, "HTP %u.%u.%u", htp->version[0],
             htp->version[1], htp->version[2]);
    runtime->device = device;
    return JUNCO_OK;
}

junco_status jn_qnn_runtime_get(const jn_qnn_runtime **out, const jn_device_options *options,
                                junco_error *error)
{
    if (!make_lock(&process.making) || !make_lock(&process.logging)) {
        return jn_fail_memory(error, "a lock");
    }
    jn_lock_acquire(process.making);
    const junco_status status = process.runtime.device ? JUNCO_OK : start(options, error);
    jn_lock_release(process.making);
    *out = &process.runtime;
    return status;
}

typedef enum purpose { TO_COMPILE, TO_RUN, TO_RUN_SHARED } purpose;

static jn_ort_status add_provider(jn_ort_options *options, const jn_qnn_target *target, purpose use)
{
    const char *keys[4] = {"backend_path"};
    const char *values[4] = {process.found[BACK_END].path};
    size_t n = 1;
    if (target->model[0]) {
        keys[n] = "soc_model";
        values[n++] = target->model;
    }
    if (use != TO_COMPILE) {
        keys[n] = "htp_performance_mode";
        values[n++] = target->is_sustained ? "sustained_high_performance" : "burst";
    }
    if (use == TO_RUN_SHARED) {
        keys[n] = "enable_htp_shared_memory_allocator";
        values[n++] = "1";
    }
    return api->SessionOptionsAppendExecutionProvider_V2(
        options, process.env, &process.runtime.device, 1, keys, values, n);
}

/* Compiles `onnx` into `path`, or loads from there. There may be hundreds of sessions, so none has
 * threads or an arena. ONNX Runtime's rewriting would fuse nodes into ones that the NPU lacks. */
static junco_status make_session(const jn_qnn_target *target, purpose use, const jn_bytes *onnx,
                                 const char *path, jn_ort_session **out, junco_error *error)
{
    char stale[1];
    take_log(stale, sizeof stale);
    jn_ort_options *options = NULL;
    jn_ort_status s = api->CreateSessionOptions(&options);
    s = s ? s : api->SetIntraOpNumThreads(options, 1);
    s = s ? s : api->DisableCpuMemArena(options);
    s = s ? s : api->DisableMemPattern(options);
    s = s ? s : api->SetSessionLogSeverityLevel(options, JN_ORT_LOG_ERRORS);
    s = s ? s : api->SetSessionGraphOptimizationLevel(options, JN_ORT_NO_REWRITING);
    if (use == TO_COMPILE) {
        /* With the CPU forbidden, a failure would not name the operation. */
        s = s ? s
              : api->AddSessionConfigEntry(options, "session.record_ep_graph_assignment_info", "1");
        s = s ? s : api->AddSessionConfigEntry(options, "ep.context_enable", "1");
        s = s ? s : api->AddSessionConfigEntry(options, "ep.context_file_path", path);
        s = s ? s : add_provider(options, target, use);
        s = s ? s
              : api->CreateSessionFromArray(process.env, onnx->items, onnx->count, options, out);
    } else {
        s = s ? s : api->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1");
        s = s ? s : add_provider(options, target, use);
        s = s ? s : api->CreateSession(process.env, path, options, out);
    }
    api->ReleaseSessionOptions(options);
    return jn_qnn_check(s, use == TO_COMPILE ? "compile a graph" : "load a compiled graph", error);
}

/* Adds the operations of a piece that is not the NPU's to a list, each once. */
static jn_ort_status list_refused(const jn_ort_piece *piece, char *list, size_t size)
{
    const char *provider = "";
    const jn_ort_node *const *nodes = NULL;
    size_t n_nodes = 0;
    jn_ort_status s = api->EpAssignedSubgraph_GetEpName(piece, &provider);
    s = s ? s : api->EpAssignedSubgraph_GetNodes(piece, &nodes, &n_nodes);
    for (size_t i = 0; !s && strcmp(provider, PROVIDER) != 0 && i < n_nodes; i++) {
        const char *op = "";
        char entry[48];
        s = api->EpAssignedNode_GetOperatorType(nodes[i], &op);
        snprintf(entry, sizeof entry, " %s,", op);
        const size_t used = strlen(list);
        snprintf(list + used, size - used, "%s", strstr(list, entry) ? "" : entry);
    }
    return s;
}

static junco_status check_whole(const jn_ort_session *session, junco_error *error)
{
    const jn_ort_piece *const *pieces = NULL;
    size_t n_pieces = 0;
    char refused[96] = "";
    jn_ort_status s = api->Session_GetEpGraphAssignmentInfo(session, &pieces, &n_pieces);
    for (size_t i = 0; !s && i < n_pieces; i++) {
        s = list_refused(pieces[i], refused, sizeof refused);
    }
    JN_TRY(jn_qnn_check(s, "say where a graph runs", error));
    char logged[208];
    take_log(logged, sizeof logged);
    if (refused[0]) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "Qualcomm's compiler refuses%.*s%s; try the litert route, or another device",
                       (int)strlen(refused) - 1, refused, logged);
    }
    if (n_pieces != 1) {
        return jn_fail(
            error, JUNCO_ERR_UNSUPPORTED,
            "Qualcomm's compiler splits a graph in %zu; try the litert route, or another device",
            n_pieces);
    }
    return JUNCO_OK;
}

junco_status jn_qnn_compile(const jn_qnn_target *target, const jn_bytes *onnx, const char *path,
                            junco_error *error)
{
    jn_ort_session *session = NULL;
    jn_lock_acquire(process.making);
    junco_status status = make_session(target, TO_COMPILE, onnx, path, &session, error);
    status = status == JUNCO_OK ? check_whole(session, error) : status;
    api->ReleaseSession(session);
    jn_lock_release(process.making);
    return status;
}

junco_status jn_qnn_load(const jn_qnn_target *target, const char *path, jn_ort_session **out,
                         junco_error *error)
{
    junco_status status = JUNCO_OK;
    jn_lock_acquire(process.making);
    /* The plugin refuses to share with a driver that is too old for it. */
    if (!process.runtime.shares_memory ||
        make_session(target, TO_RUN_SHARED, NULL, path, out, NULL) != JUNCO_OK) {
        status = make_session(target, TO_RUN, NULL, path, out, error);
    }
    jn_lock_release(process.making);
    return status;
}
