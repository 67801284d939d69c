/* `junco compile` and `junco export`: an NPU's graphs, made ahead of time. */
#include "cli.h"

#include <string.h>
#include <unistd.h>

static junco_npu_stats npu_stats(junco_engine *engine)
{
    junco_npu_stats stats = {0};
    (void)junco_engine_npu(engine, &stats, sizeof stats, NULL);
    return stats;
}

void json_npu(junco_engine *engine)
{
    const junco_npu_stats stats = npu_stats(engine);
    printf("\"npu\": {\"layers\": %zu, \"compiled_graphs\": %zu, \"cached_graphs\": %zu, "
           "\"damaged_graphs\": %zu, \"is_preparing\": %s",
           stats.n_layers, stats.n_compiled_graphs, stats.n_cached_graphs, stats.n_damaged_graphs,
           stats.is_preparing ? "true" : "false");
    json_bytes("held_bytes", stats.held_bytes);
    putchar('}');
}

static bool compile_all(junco_engine *engine)
{
    const bool shows = isatty(STDERR_FILENO);
    junco_status status = JUNCO_OK;
    junco_error error;
    for (double progress = 0; status == JUNCO_OK && progress < 1;) {
        if (shows) {
            fprintf(stderr, "\rcompiling: %.0f%%", 100 * progress);
        }
        status = junco_engine_compile(engine, &progress, &error);
    }
    fputs(shows ? "\r\033[K" : "", stderr);
    return succeeded(status, &error);
}

bool compile_command(const settings *s)
{
    junco_engine_options options = s->engine;
    junco_engine *engine = NULL;
    junco_error error;
    budget memory;
    options.devices = options.devices || options.placement ? options.devices : "npu";
    const double start = now_seconds();
    bool ok = succeeded(junco_engine_open(&engine, s->model, &options, &error), &error);
    start_budget(&memory, engine, options.memory_bytes);
    ok = ok && compile_all(engine);
    if (ok && s->json) {
        putchar('{');
        json_npu(engine);
        fputs(", ", stdout);
        json_memory(engine);
        json_field("seconds", now_seconds() - start);
        puts("}");
    } else if (ok) {
        const junco_npu_stats stats = npu_stats(engine);
        printf("Compiled %zu graphs in %.0f s; %zu more were in the cache.\n",
               stats.n_compiled_graphs, now_seconds() - start, stats.n_cached_graphs);
    }
    junco_engine_close(engine);
    return ok;
}

bool export_command(const settings *s)
{
    junco_export_options options = s->exported;
    junco_engine *engine = NULL;
    junco_error error;
    size_t n_files = 0;
    options.n_tokens = s->engine.npu_chunk_tokens;
    const bool ok = succeeded(junco_engine_open(&engine, s->model, &s->engine, &error), &error) &&
                    succeeded(junco_engine_export(engine, &options, &n_files, &error), &error);
    if (ok && s->json) {
        printf("{\"files\": %zu}\n", n_files);
    } else if (ok) {
        printf("Wrote %zu graphs in ", n_files);
        write_text(stdout, options.folder, strlen(options.folder));
        putchar('\n');
    }
    junco_engine_close(engine);
    return ok;
}
