/* Prints a model's answer as it comes:  ask MODEL.gguf "What is the capital of France?" */
#include <junco.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    junco_error error = {JUNCO_OK, "usage: ask MODEL.gguf PROMPT"};
    junco_engine *engine = NULL;
    junco_conversation *chat = NULL;
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    bool ok = argc == 3 && junco_engine_open(&engine, argv[1], NULL, &error) == JUNCO_OK &&
              junco_conversation_create(&chat, engine, NULL, &error) == JUNCO_OK &&
              junco_conversation_send_text(&reply, chat, argv[2], NULL, &error) == JUNCO_OK;
    while (ok && (!event || event->kind != JUNCO_EVENT_END)) {
        ok = junco_reply_next(reply, &event, &error) == JUNCO_OK;
        if (ok && event->kind == JUNCO_EVENT_TEXT) {
            fputs(event->text, stdout);
            fflush(stdout);
        }
    }
    fprintf(ok ? stdout : stderr, "%s\n", ok ? "" : error.message);
    junco_reply_close(reply);
    junco_conversation_close(chat);
    junco_engine_close(engine);
    return !ok;
}
