/* tool_chat MODEL WORDS...: builds a history and replies to it. The words are:
 *   system|user|assistant|tool TEXT    a message
 *   thought TEXT, call NAME ARGUMENTS  more of that message
 *   tools JSON, schema JSON, think on|off, choice N
 *   prompt X                           prints the prompt, with byte 1 before each special token
 *   sample N                           prints a line of JSON for each of N wild replies */
#include "chat/conversation.h"
#include "text/json.h"

#include <stdio.h>
#include <stdlib.h>

static junco_error error;

static void check(junco_status status)
{
    if (status != JUNCO_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void print_string(const char *text, size_t size)
{
    jn_bytes escaped = {0};
    if (!jn_bytes_append(&escaped, "", 0) || !jn_json_escape(&escaped, (jn_str){text, size})) {
        exit(1);
    }
    printf("\"%s\"", escaped.items);
    free(escaped.items);
}

static junco_finish reply_to(junco_conversation *c, const junco_reply_options *options)
{
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    check(junco_conversation_send(&reply, c, NULL, options, &error));
    do {
        check(junco_reply_next(reply, &event, &error));
    } while (event->kind != JUNCO_EVENT_END);
    const junco_finish finish = event->stats->finish;
    junco_reply_close(reply);
    return finish;
}

static void print_prompt(junco_conversation *c, junco_reply_options options)
{
    const jn_tokenizer *tokenizer = c->engine->bundle.tokenizer;
    options.max_tokens = 0;
    (void)reply_to(c, &options);
    for (size_t i = 0; i < c->cache.tokens.count; i++) {
        char bytes[JN_MAX_TOKEN_BYTES];
        const jn_token_kind kind = jn_tokenizer_kind(tokenizer, c->cache.tokens.items[i]);
        fputs(kind == JN_TOKEN_CONTROL || kind == JN_TOKEN_USER_DEFINED ? "\1" : "", stdout);
        fwrite(bytes, 1, jn_tokenizer_bytes(tokenizer, c->cache.tokens.items[i], bytes), stdout);
    }
}

static void print_samples(junco_conversation *c, junco_reply_options options, size_t n_samples)
{
    static const float temperatures[] = {1, 3, 8};
    const size_t n_messages = c->history.count;
    options.max_tokens = 400;
    options.top_p = 1;
    for (options.seed = 0; options.seed < n_samples; options.seed++) {
        options.temperature = temperatures[options.seed % JN_COUNT(temperatures)];
        options.top_k = options.seed % 2 ? 0 : 40;
        printf("{\"finish\": %d, \"text\": ", (int)reply_to(c, &options));
        const jn_turn *turn = &c->history.items[n_messages];
        print_string(turn->text.items, turn->text.count);
        fputs(", \"calls\": [", stdout);
        for (size_t i = 0; i < turn->calls.count; i++) {
            printf("%s[\"%s\", %s]", i ? ", " : "", turn->calls.items[i].name,
                   turn->calls.items[i].arguments);
        }
        puts("]}");
        jn_history_truncate(&c->history, n_messages);
    }
}

static bool is(const char *word, const char *name)
{
    return strcmp(word, name) == 0;
}

int main(int argc, char **argv)
{
    static const char *const roles[] = {"system", "user", "assistant", "tool"};
    junco_engine_options engine_options;
    junco_engine_options_init(&engine_options, sizeof engine_options);
    engine_options.n_threads = 1;
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    junco_engine *engine = NULL;
    junco_conversation *c = NULL;
    junco_message *message = NULL;
    check(junco_engine_open(&engine, argv[1], &engine_options, &error));
    check(junco_conversation_create(&c, engine, NULL, &error));
    for (int i = 2; i + 1 < argc; i += 2) {
        const char *word = argv[i];
        const char *text = argv[i + 1];
        if (is(word, "thought")) {
            check(junco_message_add_thought(message, text, strlen(text), &error));
            continue;
        }
        if (is(word, "call")) {
            check(junco_message_add_tool_call(message, text, argv[++i + 1], &error));
            continue;
        }
        check(message ? junco_conversation_add(c, message, &error) : JUNCO_OK);
        junco_message_close(message);
        message = NULL;
        for (size_t role = 0; role < JN_COUNT(roles); role++) {
            if (is(word, roles[role])) {
                check(junco_message_create(&message, (junco_role)role, &error));
                check(junco_message_add_text(message, text, strlen(text), &error));
            }
        }
        options.tools = is(word, "tools") ? text : options.tools;
        options.schema = is(word, "schema") ? text : options.schema;
        if (is(word, "think")) {
            options.thinking = is(text, "on") ? JUNCO_THINKING_ON : JUNCO_THINKING_OFF;
        } else if (is(word, "choice")) {
            options.tool_choice = (junco_tool_choice)strtoul(text, NULL, 10);
        } else if (is(word, "prompt")) {
            print_prompt(c, options);
        } else if (is(word, "sample")) {
            print_samples(c, options, strtoul(text, NULL, 10));
        }
    }
    junco_message_close(message);
    junco_conversation_close(c);
    junco_engine_close(engine);
    return 0;
}
