/* LiteRT-LM does not refuse a back end that it cannot use. Asked for an NPU, it may abort the
 * process or quietly run on the CPU, so all that can be known is checked before a try. */
#include "chat/litertlm/devices.h"

#include "backends/npu/chips.h"
#include "base/error.h"
#include "base/sizes.h"
#include "platform/library.h"
#include "runtime/accelerators.h"

#include <stdio.h>

const char *const jn_modality_names[] = {"text", "vision", "audio"};

static jn_lm_choice choice_of(const jn_chain *chain)
{
    jn_lm_choice choice = {.is_auto = chain->is_auto};
    unsigned seen = 0;
    for (const jn_device_id *id = chain->ids; !(seen & 1U << JN_BACKEND_CPU); id++) {
        const jn_backend backend = *id == JN_ON_CPU   ? JN_BACKEND_CPU
                                   : *id == JN_ON_GPU ? JN_BACKEND_GPU
                                                      : JN_BACKEND_NPU;
        if (!(seen & 1U << backend)) {
            choice.ids[choice.count] = *id;
            choice.backends[choice.count++] = backend;
        }
        seen |= 1U << backend;
    }
    return choice;
}

junco_status jn_lm_read_chains(jn_lm_devices *devices, const junco_engine_options *options,
                               junco_error *error)
{
    jn_chain chains[JN_N_SPOTS];
    JN_TRY(jn_chains_parse(chains, options->devices, options->placement, error));
    for (size_t spot = 0; spot < JN_N_SPOTS; spot++) {
        if ((JN_TEXT_PLACES >> spot & 1) &&
            memcmp(chains[spot].ids, chains[0].ids, sizeof chains[0].ids) != 0) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "LiteRT-LM runs all of a text model on one device; place only vision "
                           "and audio apart, or use a GGUF file of the model");
        }
    }
    devices->choices[JN_MODALITY_TEXT] = choice_of(&chains[0]);
    devices->choices[JN_MODALITY_VISION] = choice_of(&chains[jn_spot(JN_PREFILL, JN_VISION)]);
    devices->choices[JN_MODALITY_AUDIO] = choice_of(&chains[jn_spot(JN_PREFILL, JN_AUDIO)]);
    return JUNCO_OK;
}

/* ---- The NPU ---- */

typedef struct vendor {
    const char *maker; /* as a graph's stamp has it */
    const char *dispatch, *compiler;
    const char *runtime[2]; /* the vendor's own libraries, where the system has none */
} vendor;

#define LIBRARIES(name) "libLiteRtDispatch_" name ".so", "libLiteRtCompilerPlugin_" name ".so"

static const vendor vendors[] = {
    {"Qualcomm", LIBRARIES("Qualcomm"), {"libQnnHtp.so", "libQnnSystem.so"}},
    {"MediaTek", LIBRARIES("MediaTek"), {NULL}},
    {"Google", LIBRARIES("GoogleTensor"), {NULL}},
    {"Samsung", LIBRARIES("Samsung"), {NULL}},
    {"IntelOpenVINO", LIBRARIES("IntelOpenvino"), {NULL}},
};

static bool locate(const jn_lm_devices *d, const char *name, char path[JN_LIBRARY_PATH_BYTES])
{
    return jn_library_locate(d->options.library_folders, d->options.n_library_folders,
                             (const char *const[]){name, NULL}, path);
}

static junco_status check_chip(const jn_lm_devices *d, const jn_litertlm_section *graph,
                               junco_error *error)
{
    char chip[JN_CHIP_NAME_BYTES];
    if (!jn_chip_name(d->options.soc, chip)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the file was compiled for %.*s, and this device does not name its chip; "
                       "run it on that chip, with Android 12 or later",
                       JN_STR_ARGS(graph->npu_soc));
    }
    for (size_t i = 0; i < graph->npu_soc.size && chip[i]; i++) { /* Tensor_G5 is "TENSOR G5" */
        chip[i] = (char)(chip[i] == ' ' && graph->npu_soc.data[i] == '_' ? '_' : chip[i]);
    }
    return jn_is_word(graph->npu_soc, chip)
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                         "the file was compiled for %.*s, and this chip is %s; get the model's "
                         "file for this chip",
                         JN_STR_ARGS(graph->npu_soc), chip);
}

/* A graph that is not yet compiled suits any vendor whose compiler is here. */
static junco_status check_vendor(jn_lm_devices *d, jn_str maker, junco_error *error)
{
    char path[JN_LIBRARY_PATH_BYTES];
    const vendor *v = vendors;
    const vendor *end = vendors + JN_COUNT(vendors);
    while (v < end && !(maker.size ? jn_is_word(maker, v->maker) : locate(d, v->compiler, path))) {
        v++;
    }
    if (v == end && maker.size) {
        return jn_fail(
            error, JUNCO_ERR_UNSUPPORTED,
            "junco does not know the libraries of %.*s's NPU; get the model's general file",
            JN_STR_ARGS(maker));
    }
    if (v == end) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "the file is not compiled, and no library folder has a "
                       "libLiteRtCompilerPlugin; get the model's file for this chip");
    }
    const char *needed[] = {v->runtime[0], v->runtime[1], v->dispatch};
    for (size_t i = 0; i < JN_COUNT(needed); i++) {
        if (needed[i] && !locate(d, needed[i], path)) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "no library folder has %s; add the NPU's libraries from LiteRT and %s",
                           needed[i], v->maker);
        }
    }
    void (*get_api)(void) = NULL;
    if (!jn_library_find(path, "LiteRtDispatchGetApi", (void *)&get_api)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%s does not load; use the one that was released with this LiteRT-LM",
                       v->dispatch);
    }
    const size_t folder_size = (size_t)(strrchr(path, '/') - path);
    jn_copy_text(d->dispatch_folder, jn_min(folder_size + 1, sizeof d->dispatch_folder), path);
    return JUNCO_OK;
}

/* Code that was compiled for an NPU can run nowhere else, which confirms a run. */
static junco_status check_npu(jn_lm_devices *d, jn_modality modality, junco_error *error)
{
    const jn_litertlm_section *graph = d->file->graphs[modality];
    jn_lm_choice *c = &d->choices[modality];
    JN_TRY(graph->npu_maker.size ? check_chip(d, graph, error) : JUNCO_OK);
    JN_TRY(check_vendor(d, graph->npu_maker, error));
    (void)jn_chip_name(d->options.soc, c->device_name);
    c->doubt = graph->npu_maker.size ? NULL
                                     : "the file is compiled as it loads, and LiteRT-LM does not "
                                       "tell whether that worked or the CPU took over";
    return JUNCO_OK;
}

/* ---- The GPU ---- */

/* On a desktop the library uses Vulkan. It prints if there is no driver, and crashes on a software
 * one in 16-bit floats. On Android it uses OpenCL. It refuses a text graph that the GPU does not
 * take whole, which confirms a run. */
static junco_status check_gpu(jn_lm_devices *d, jn_modality modality, junco_error *error)
{
    jn_lm_choice *c = &d->choices[modality];
    c->doubt = modality == JN_MODALITY_TEXT
                   ? NULL
                   : "LiteRT-LM does not tell how much of an encoder it leaves to the CPU";
#ifdef __ANDROID__
    (void)error;
    return JUNCO_OK;
#else
    jn_device *gpu = NULL;
    jn_device_options options = d->options;
    options.cache_folder = NULL;
    JN_TRY(jn_accelerator_kind_of(JN_ON_GPU)->open(&gpu, &options, error));
    jn_copy_text(c->device_name, sizeof c->device_name, gpu->name);
    gpu->table->close(gpu);
    return strstr(c->device_name, "llvmpipe") && options.allows_fp16
               ? jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                         "the only driver is a software one, on which LiteRT-LM crashes in 16-bit "
                         "floats; turn fp16 off to use it")
               : JUNCO_OK;
#endif
}

/* ---- Choosing ---- */

void jn_lm_pass_over(jn_lm_choice *choice, const char *reason)
{
    jn_copy_text(choice->reasons[choice->at++], sizeof *choice->reasons, reason);
}

void jn_lm_choose(jn_lm_devices *devices, jn_modality modality)
{
    jn_lm_choice *c = &devices->choices[modality];
    while (c->at < c->count) {
        const jn_backend backend = c->backends[c->at];
        junco_error why;
        c->doubt = NULL;
        *c->device_name = '\0';
        if (jn_litertlm_allows(devices->file, modality, backend, &why) == JUNCO_OK &&
            (backend == JN_BACKEND_CPU || (backend == JN_BACKEND_GPU ? check_gpu : check_npu)(
                                              devices, modality, &why) == JUNCO_OK)) {
            return;
        }
        jn_lm_pass_over(c, why.message);
    }
}

junco_status jn_lm_check_choice(const jn_lm_devices *devices, jn_modality modality,
                                junco_error *error)
{
    const jn_lm_choice *c = &devices->choices[modality];
    const char *part = jn_modality_names[modality];
    const char *first = jn_backend_names[c->backends[0]];
    if (devices->is_strict && !c->is_auto && c->at > 0) {
        return jn_fail(error, JUNCO_ERR_PLACEMENT, "in strict mode %s must run on the %s, but %s",
                       part, first, c->reasons[0]);
    }
    if (c->at == c->count) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "%s cannot run on the %s: %s%s%s", part, first,
                       c->reasons[0], c->count > 1 ? "; nor on the cpu: " : "",
                       c->count > 1 ? c->reasons[c->count - 1] : "");
    }
    if (devices->is_strict && c->doubt) {
        return jn_fail(error, JUNCO_ERR_PLACEMENT,
                       "in strict mode %s must be known to run on the %s, but that is unverified: "
                       "%s; choose another device, or leave strict mode",
                       part, jn_backend_names[c->backends[c->at]], c->doubt);
    }
    return JUNCO_OK;
}
