/* Opening and closing the engine and the conversation that a command works with. */
#include "cli.h"

#include <stdlib.h>

static bool preload(junco_engine *engine)
{
    junco_error error;
    double progress = 0;
    while (progress < 1) {
        if (!succeeded(junco_engine_preload(engine, &progress, &error), &error)) {
            return false;
        }
    }
    return true;
}

bool open_session(session *out, const settings *s)
{
    junco_error error;
    *out = (session){.reports = s->report, .profiles = s->profile};
    junco_engine_options options = s->engine;
    options.log = s->report ? NULL : warn_of_fallback;
    options.log_user = out;
    if (!succeeded(junco_engine_open(&out->engine, s->model, &options, &error), &error)) {
        return false;
    }
    start_budget(&out->memory, out->engine, s->engine.memory_bytes);
    return (!s->mmproj || attach_mmproj(s, out)) &&
           succeeded(
               junco_conversation_create(&out->conversation, out->engine, &s->conversation, &error),
               &error) &&
           (!s->profile ||
            succeeded(junco_engine_set_profiling(out->engine, true, &error), &error)) &&
           (!s->preload || preload(out->engine));
}

void close_session(session *open)
{
    if (open->reports && open->conversation) {
        print_placement(open->engine);
    }
    if (open->profiles && open->conversation) {
        print_profile(open->engine);
    }
    junco_conversation_close(open->conversation);
    junco_engine_close(open->engine);
    free(open->mmproj);
}
