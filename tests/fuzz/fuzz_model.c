/* A GGUF file, from its header through to the first tokens of a reply. */
#include "fuzz/target.h"

#include "fuzz/gguf_mutator.h"
#include "fuzz/inspect.h"

static void plan(junco_engine *engine)
{
    junco_plan_options options;
    junco_plan_options_init(&options, sizeof options);
    (void)junco_engine_plan(engine, &options, &(junco_plan){0}, sizeof(junco_plan), NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    junco_engine_options engine_options;
    junco_reply_options reply_options;
    junco_engine_options_init(&engine_options, sizeof engine_options);
    junco_reply_options_init(&reply_options, sizeof reply_options);
    engine_options.n_threads = 1;
    reply_options.max_tokens = 4;
    reply_options.seed = 1;
    junco_engine *engine = NULL;
    junco_conversation *conversation = NULL;
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    bool ok = junco_engine_open_memory(&engine, data, size, &engine_options, NULL) == JUNCO_OK &&
              junco_conversation_create(&conversation, engine, NULL, NULL) == JUNCO_OK &&
              (junco_conversation_send_text(&reply, conversation, "ab é", &reply_options, NULL) ==
                   JUNCO_OK ||
               junco_conversation_complete(&reply, conversation, (junco_token[]){0}, 1,
                                           &reply_options, NULL) == JUNCO_OK);
    while (ok && junco_reply_next(reply, &event, NULL) == JUNCO_OK) {
        if (event->kind == JUNCO_EVENT_TOKEN &&
            (size_t)event->token >= junco_engine_model(engine)->n_vocab) {
            abort();
        }
        ok = event->kind != JUNCO_EVENT_END;
    }
    junco_reply_close(reply);
    junco_conversation_close(conversation);
    if (engine) {
        plan(engine);
    }
    junco_engine_close(engine);
    inspect(data, size);
    return 0;
}
