/* Opening an engine, and its memory and heat. */
#include "bridge.h"

NATIVE(jlong, open, jbyteArray path, jint fd, jlong offset, jlong length, jobject memory,
       jint n_threads, jbyteArray tier, jlong memory_bytes, jint flags, jbyteArray devices,
       jbyteArray placement, jbyteArray cache_folder, jbyteArray library_folders,
       jint n_library_folders, jbyteArray soc, jint npu_chunk_tokens, jlong npu_cache_bytes)
{
    junco_engine *engine = NULL;
    bytes name = {0};
    bytes tier_name = {0};
    bytes chain = {0};
    bytes rules = {0};
    bytes cache = {0};
    bytes joined = {0};
    bytes chip = {0};
    if (borrow(env, path, &name) && borrow(env, tier, &tier_name) && borrow(env, devices, &chain) &&
        borrow(env, placement, &rules) && borrow(env, cache_folder, &cache) &&
        borrow(env, library_folders, &joined) && borrow(env, soc, &chip)) {
        const char *folders[JUNCO_MAX_LIBRARY_FOLDERS];
        split_strings(joined.data, n_library_folders, folders, COUNT(folders));
        junco_error error;
        junco_engine_options o;
        junco_engine_options_init(&o, sizeof o);
        o.n_threads = (size_t)n_threads;
        o.cpu_tier = tier_name.data;
        o.memory_bytes = (uint64_t)memory_bytes;
        o.flags = (uint32_t)flags;
        o.devices = chain.data;
        o.placement = rules.data;
        o.cache_folder = cache.data;
        o.library_folders = folders;
        o.n_library_folders = (size_t)n_library_folders;
        o.soc = chip.data;
        o.npu_chunk_tokens = (size_t)npu_chunk_tokens;
        o.npu_cache_bytes = (uint64_t)npu_cache_bytes;
        const void *data = address_of(env, memory);
        const junco_status status =
            path ? junco_engine_open(&engine, name.data, &o, &error)
            : memory
                ? junco_engine_open_memory(&engine, data, (size_t)length, &o, &error)
                : junco_engine_open_fd(&engine, fd, (uint64_t)offset, (uint64_t)length, &o, &error);
        (void)succeeded(env, owner, status, &error);
    }
    give_back(env, &chip);
    give_back(env, &joined);
    give_back(env, &cache);
    give_back(env, &rules);
    give_back(env, &chain);
    give_back(env, &tier_name);
    give_back(env, &name);
    return handle_of(engine);
}

NATIVE(void, attach, jlong handle, jbyteArray path, jint fd, jlong offset, jlong length,
       jobject memory)
{
    junco_engine *engine = pointer_of(handle);
    bytes name;
    if (borrow(env, path, &name)) {
        junco_error error;
        const void *data = address_of(env, memory);
        const junco_status status =
            path     ? junco_engine_attach_mmproj(engine, name.data, &error)
            : memory ? junco_engine_attach_mmproj_memory(engine, data, (size_t)length, &error)
                     : junco_engine_attach_mmproj_fd(engine, fd, (uint64_t)offset, (uint64_t)length,
                                                     &error);
        give_back(env, &name);
        (void)succeeded(env, owner, status, &error);
    }
}

NATIVE(void, closeEngine, jlong engine)
{
    junco_engine_close(pointer_of(engine));
}

NATIVE(jdouble, preload, jlong engine, jdouble progress)
{
    junco_error error;
    (void)succeeded(env, owner, junco_engine_preload(pointer_of(engine), &progress, &error),
                    &error);
    return progress;
}

NATIVE(jbyteArray, describe, jlong engine)
{
    const junco_engine_info *info = junco_engine_describe(pointer_of(engine));
    const jlong numbers[] = {(jlong)info->n_threads, junco_engine_encoders(pointer_of(engine))};
    const char *const strings[] = {junco_version(), info->device, info->cpu_tier};
    return new_record(env, numbers, COUNT(numbers), strings, COUNT(strings));
}

NATIVE(jbyteArray, memory, jlong engine)
{
    junco_error error;
    junco_memory_usage m;
    if (!succeeded(env, owner, junco_engine_memory(pointer_of(engine), &m, sizeof m, &error),
                   &error)) {
        return NULL;
    }
    junco_weight_stats w = {.budget_bytes = JUNCO_MEMORY_UNLIMITED}; /* as for a .litertlm model */
    (void)junco_engine_weights(pointer_of(engine), &w, sizeof w, NULL);
    const jlong numbers[] = {(jlong)m.rss_bytes,      (jlong)m.peak_rss_bytes,
                             (jlong)m.anon_bytes,     (jlong)w.budget_bytes,
                             (jlong)w.resident_bytes, (jlong)w.streamed_bytes};
    return new_record(env, numbers, COUNT(numbers), NULL, 0);
}

NATIVE(void, setMemory, jlong engine, jlong memory_bytes)
{
    junco_error error;
    (void)succeeded(env, owner,
                    junco_engine_set_memory(pointer_of(engine), (uint64_t)memory_bytes, &error),
                    &error);
}

NATIVE(void, releaseEncoders, jlong engine)
{
    junco_engine_release_encoders(pointer_of(engine), UINT32_MAX);
}

NATIVE(jbyteArray, measure, jlong engine)
{
    junco_error error;
    junco_machine_limits l;
    if (!succeeded(env, owner, junco_engine_measure(pointer_of(engine), &l, sizeof l, &error),
                   &error)) {
        return NULL;
    }
    const jlong numbers[] = {bits_of(l.int8_macs_per_s), bits_of(l.read_bytes_per_s),
                             bits_of(l.storage_bytes_per_s)};
    return new_record(env, numbers, COUNT(numbers), NULL, 0);
}

NATIVE(void, setSustained, jlong engine, jboolean is_sustained)
{
    junco_engine_set_sustained(pointer_of(engine), is_sustained);
}

NATIVE(jbyteArray, heat, jlong engine)
{
    junco_error error;
    junco_heat h;
    if (!succeeded(env, owner, junco_engine_heat(pointer_of(engine), &h, sizeof h, &error),
                   &error)) {
        return NULL;
    }
    const jlong numbers[] = {bits_of(h.headroom), bits_of(h.duty), bits_of(h.rest_seconds)};
    return new_record(env, numbers, COUNT(numbers), &h.source, 1);
}
