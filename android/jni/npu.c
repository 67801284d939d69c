/* An engine's graphs for an NPU. */
#include "bridge.h"

NATIVE(jdouble, compile, jlong engine)
{
    junco_error error;
    double progress = 0;
    (void)succeeded(env, owner, junco_engine_compile(pointer_of(engine), &progress, &error),
                    &error);
    return progress;
}

NATIVE(jbyteArray, npu, jlong engine)
{
    junco_error error;
    junco_npu_stats s;
    if (!succeeded(env, owner, junco_engine_npu(pointer_of(engine), &s, sizeof s, &error),
                   &error)) {
        return NULL;
    }
    const jlong numbers[] = {(jlong)s.n_layers,          (jlong)s.held_bytes,
                             (jlong)s.n_compiled_graphs, (jlong)s.n_cached_graphs,
                             (jlong)s.n_damaged_graphs,  s.is_preparing};
    return new_record(env, numbers, COUNT(numbers), NULL, 0);
}

NATIVE(jint, export, jlong engine, jbyteArray part, jbyteArray format, jbyteArray folder,
       jint n_tokens)
{
    bytes words[3] = {{0}};
    size_t n_files = 0;
    if (borrow(env, part, &words[0]) && borrow(env, format, &words[1]) &&
        borrow(env, folder, &words[2])) {
        junco_error error;
        junco_export_options o;
        junco_export_options_init(&o, sizeof o);
        o.part = words[0].data;
        o.format = words[1].data;
        o.folder = words[2].data;
        o.n_tokens = (size_t)n_tokens;
        (void)succeeded(env, owner, junco_engine_export(pointer_of(engine), &o, &n_files, &error),
                        &error);
    }
    for (size_t i = 0; i < COUNT(words); i++) {
        give_back(env, &words[i]);
    }
    return (jint)n_files;
}
