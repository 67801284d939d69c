/* Where devices look for their libraries, and keep their files. */
#include "runtime/accelerators.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *joined(jn_arena *arena, const char *start, const char *end)
{
    const size_t size = strlen(start) + strlen(end) + 1;
    char *text = jn_arena_alloc(arena, size, 1);
    if (text) {
        snprintf(text, size, "%s%s", start, end);
    }
    return text;
}

static const char *cache_folder(jn_arena *arena, const char *given)
{
    static const char *const defaults[][2] = {{"JUNCO_CACHE", "/devices"},
                                              {"XDG_CACHE_HOME", "/junco/devices"},
                                              {"HOME", "/.cache/junco/devices"}};
    for (size_t i = 0; !given && i < 3; i++) {
        const char *start = getenv(defaults[i][0]);
        if (start && *start) {
            return joined(arena, start, defaults[i][1]);
        }
    }
    return given && *given ? joined(arena, given, "") : NULL;
}

junco_status jn_check_graph_tokens(size_t n_tokens, junco_error *error)
{
    return n_tokens <= JUNCO_MAX_NPU_CHUNK_TOKENS
               ? JUNCO_OK
               : jn_fail(error, JUNCO_ERR_LIMIT,
                         "an NPU's chunk cannot have %zu tokens; give at most %d", n_tokens,
                         JUNCO_MAX_NPU_CHUNK_TOKENS);
}

junco_status jn_device_options_take(jn_device_options *out, const junco_engine_options *options,
                                    jn_arena *arena, junco_error *error)
{
    const size_t n = options->n_library_folders;
    if (n > JUNCO_MAX_LIBRARY_FOLDERS) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "there are %zu library folders; give at most %d", n,
                       JUNCO_MAX_LIBRARY_FOLDERS);
    }
    const char **folders = jn_arena_alloc(arena, n + 1, sizeof *folders);
    for (size_t i = 0; folders && i < n; i++) {
        const char *folder = options->library_folders ? options->library_folders[i] : NULL;
        if (!folder || !*folder) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT, "library folder %zu is empty; name one",
                           i + 1);
        }
        folders[i] = joined(arena, folder, "");
    }
    JN_TRY(jn_check_graph_tokens(options->npu_chunk_tokens, error));
    *out = (jn_device_options){
        .library_folders = folders,
        .n_library_folders = n,
        .cache_folder = cache_folder(arena, options->cache_folder),
        .allows_fp16 = !(options->flags & JUNCO_ENGINE_NO_FP16),
        .soc = options->soc && *options->soc ? joined(arena, options->soc, "") : NULL,
        .is_sustained = options->flags & JUNCO_ENGINE_SUSTAINED};
    return arena->failed ? jn_fail_memory(error, "the engine") : JUNCO_OK;
}
