/* How much of the caller's stack the library takes, on the deepest input of each kind that it
 * accepts and on the first that it refuses. */
#include "support/unit.h"

#include "base/error.h"
#include "stress/trip.h"

#include <pthread.h>

/* So much of a small stack is left for the app's own frames, and those of a JVM. */
enum { CALLER_BYTES = 64 << 10, ROOM_BYTES = 4 * STACK_BYTES, PAINT = 0xA5 };

typedef struct errand {
    junco_status (*run)(const void *argument);
    const void *argument;
    junco_status status;
} errand;

static void *run_errand(void *argument)
{
    errand *e = argument;
    e->status = e->run(e->argument);
    return NULL;
}

static size_t most_bytes;

/* The thread has room to spare, so that taking too much is a figure and not a crash. */
static junco_status on_measured_stack(junco_status (*run)(const void *), const void *argument)
{
    errand e = {run, argument, JUNCO_OK};
    uint8_t *stack = allocated(ROOM_BYTES, 1);
    memset(stack, PAINT, ROOM_BYTES);
    pthread_attr_t attributes;
    pthread_t thread = 0;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstack(&attributes, stack, ROOM_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, run_errand, &e), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    size_t used = ROOM_BYTES;
    while (used > 0 && stack[ROOM_BYTES - used] == PAINT) {
        used--;
    }
    free(stack);
    most_bytes = used > most_bytes ? used : most_bytes;
    assert_in_range(used, 1, STACK_BYTES - CALLER_BYTES);
    return e.status;
}

static int report(void **state)
{
    (void)state;
    print_message("at most %zu KiB of stack\n", (most_bytes + 1023) / 1024);
    most_bytes = 0;
    return 0;
}

static junco_status follow(const void *way)
{
    site at = site_make(way);
    trip t = {.at = &at};
    const junco_status status = trip_follow(&t, ((const route *)way)->steps);
    failure = t.error;
    trip_close(&t);
    site_remove(&at);
    return status;
}

TEST(chats_media_and_streaming_fit)
{
    route quantised = CHAT;
    quantised.model = (tiny_options){.architecture = "qwen35", .head_size = 32};
    const route *const routes[] = {&quantised, &TOOLS, &MEDIA, &STREAMED, &INSPECTION};
    for (size_t i = 0; i < JN_COUNT(routes); i++) {
        assert_ok(on_measured_stack(follow, routes[i]));
    }
}

typedef enum use { TEMPLATE, SCHEMA, DECLARATION, ARGUMENTS } use;

/* The text is `before`, n times `open`, `middle`, n times `close`, and `after`. A # stands for n,
 * or in `open` for its index, and a @ there for the next. */
typedef struct nest {
    use use;
    const char *before, *open, *middle, *close, *after;
    size_t least; /* the n that must be accepted */
} nest;

typedef struct input {
    use use;
    jn_bytes text;
} input;

static void append(jn_bytes *text, const char *piece, size_t number, bool is_json)
{
    for (const char *c = piece; *c; c++) {
        char spelt[24] = {(char)(is_json && *c == '\'' ? '"' : *c)};
        if ((*c == '#' && c[1] != '/') || *c == '@') {
            snprintf(spelt, sizeof spelt, "%zu", number + (*c == '@'));
        }
        assert_true(jn_bytes_append(text, spelt, strlen(spelt)));
    }
}

static input spell(const nest *shape, size_t n)
{
    input made = {.use = shape->use};
    const bool is_json = shape->use != TEMPLATE;
    append(&made.text, shape->before, n, is_json);
    for (size_t i = 0; i < n; i++) {
        append(&made.text, shape->open, i, is_json);
    }
    append(&made.text, shape->middle, n, is_json);
    for (size_t i = 0; i < n; i++) {
        append(&made.text, shape->close, n, is_json);
    }
    append(&made.text, shape->after, n, is_json);
    return made;
}

static junco_status answer(trip *t, junco_reply **reply, const input *given)
{
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.seed = 1;
    options.thinking = given->use == TEMPLATE ? JUNCO_THINKING_DEFAULT : JUNCO_THINKING_OFF;
    options.max_tokens = given->use == SCHEMA || given->use == DECLARATION ? 300 : 1;
    options.schema = given->use == SCHEMA ? given->text.items : NULL;
    options.tools = given->use == DECLARATION ? given->text.items : NULL;
    JN_TRY(junco_conversation_create(&t->conversation, t->engine, NULL, &failure));
    if (given->use == ARGUMENTS) {
        JN_TRY(junco_message_create(&t->message, JUNCO_ROLE_ASSISTANT, &failure));
        JN_TRY(junco_message_add_tool_call(t->message, "a", given->text.items, &failure));
        JN_TRY(junco_conversation_add(t->conversation, t->message, &failure));
    }
    JN_TRY(junco_conversation_send_text(reply, t->conversation, "Hi", &options, &failure));
    for (const junco_event *event = NULL; !event || event->kind != JUNCO_EVENT_END;) {
        JN_TRY(junco_reply_next(*reply, &event, &failure));
    }
    return JUNCO_OK;
}

static junco_status chat_with(const void *argument)
{
    const input *given = argument;
    gguf_writer writer = {0};
    tiny_model_write(
        &writer,
        (tiny_options){.architecture = "qwen35",
                       .is_small = true,
                       .has_tools = true,
                       .chat_template = given->use == TEMPLATE ? given->text.items : NULL});
    gguf_writer_finish(&writer);
    trip t = {0};
    junco_reply *reply = NULL;
    const junco_engine_options options = {.struct_size = sizeof options, .n_threads = 1};
    junco_status status = junco_engine_open_memory(&t.engine, writer.file.items, writer.file.count,
                                                   &options, &failure);
    status = status == JUNCO_OK ? answer(&t, &reply, given) : status;
    junco_reply_close(reply);
    trip_close(&t);
    gguf_writer_free(&writer);
    return status;
}

static junco_status try_depth(const nest *shape, size_t n)
{
    const input given = spell(shape, n);
    const junco_status status = on_measured_stack(chat_with, &given);
    free(given.text.items);
    return status;
}

static void go_to_the_limit(const nest *shapes, size_t count)
{
    for (const nest *shape = shapes; shape < shapes + count; shape++) {
        size_t taken = shape->least;
        size_t refused = 300;
        assert_ok(try_depth(shape, taken));
        assert_refused(try_depth(shape, refused), JUNCO_ERR_LIMIT, "");
        for (size_t stride = 1; refused - taken > 1; stride *= 2) {
            const size_t n = taken + (stride < refused - taken ? stride : (refused - taken) / 2);
            const junco_status status = try_depth(shape, n);
            assert_true(status == JUNCO_OK || status == JUNCO_ERR_LIMIT);
            *(status == JUNCO_OK ? &taken : &refused) = n;
        }
    }
}

#define CALLS(body) "{% macro m(n) %}{% if n %}" body "{% endif %}{% endmacro %}a{{ m(#) }}"
#define VALUE(around)                                                                              \
    "{% set s = namespace(v=1) %}{% for i in range(#) %}{% set s.v = " around " %}{% endfor %}"

TEST(the_deepest_templates_fit)
{
    static const nest shapes[] = {
        {TEMPLATE, "{{ ", "(", "1", ")", " }}", 10},
        {TEMPLATE, "{{ ", "[", "1", "]", " }}", 10},
        {TEMPLATE, "{{ ", "{1: ", "1", " }", " }}", 10},
        {TEMPLATE, "{{ ", "dict(a=", "1", ")", " }}", 10},
        {TEMPLATE, "{{ ", "u|default(", "1", ")", " }}", 10},
        {TEMPLATE, "{{ ", "'a'.strip(", "'b'", ")", " ~ 'a' }}", 10},
        {TEMPLATE, "{{ ", "not ", "1", "", " }}", 10},
        {TEMPLATE, "{{ 'a'", "|trim", "", "", " }}", 10},
        {TEMPLATE, "", "{% for i in [1] if i %}", "a", "{% endfor %}", "", 10},
        {TEMPLATE, "", "{% filter trim %}", "a", "{% endfilter %}", "", 10},
        {TEMPLATE, CALLS("{{ m(n - 1) }}"), "", "", "", "", 10},
        {TEMPLATE, CALLS("{{ u|default(m(n - 1))|trim }}"), "", "", "", "", 10},
        {TEMPLATE, CALLS("{% for i in [1] %}{% set x %}{{ m(n - 1) }}{% endset %}{% endfor %}"), "",
         "", "", "", 10},
        {TEMPLATE, VALUE("{1: s.v}") "{{ s.v|tojson(sort_keys=true)|length }}", "", "", "", "", 10},
        {TEMPLATE, VALUE("[s.v]") "{{ [s.v, s.v]|sort|unique|list|string|length }}", "", "", "", "",
         10},
    };
    go_to_the_limit(shapes, JN_COUNT(shapes));
}

#define EIGHT(piece) piece piece piece piece piece piece piece piece
#define DEEP_PATTERN "{'type': 'string', 'pattern': '^" EIGHT("((((") "a" EIGHT("))))") "$'}"
#define ARRAY_OF "{'type': 'array', 'minItems': 1, 'maxItems': 1, 'items': "

TEST(the_deepest_schemas_patterns_and_calls_fit)
{
    static const nest shapes[] = {
        {SCHEMA, "{'type': 'string', 'pattern': '^", "(a|", "b", ")", "$'}", 32},
        {SCHEMA, "", ARRAY_OF, DEEP_PATTERN, "}", "", 63},
        {SCHEMA, "", "{'anyOf': [false, ", DEEP_PATTERN, "]}", "", 31},
        {SCHEMA, "", "{'allOf': [", DEEP_PATTERN, "]}", "", 31},
        {SCHEMA, "{'const': ", "[", "1", "]", "}", 63},
        {SCHEMA, "{'$ref': '#/$defs/0', '$defs': {", "'#': {'oneOf': [{'$ref': '#/$defs/@'}]}, ",
         "'#': " DEEP_PATTERN, "", "}}", 30},
        {SCHEMA, "{'$ref': '#/$defs/0', '$defs': {", "'#': " ARRAY_OF "{'$ref': '#/$defs/@'}}, ",
         "'#': " DEEP_PATTERN, "", "}}", 64},
        {DECLARATION, "[{'name': 'a', 'parameters': {'required': ['b'], 'properties': {'b': ",
         ARRAY_OF, DEEP_PATTERN, "}", "}}}]", 59},
        {ARGUMENTS, "", "{'a':", "1", "}", "", 64},
    };
    go_to_the_limit(shapes, JN_COUNT(shapes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(chats_media_and_streaming_fit, report),
        cmocka_unit_test_teardown(the_deepest_templates_fit, report),
        cmocka_unit_test_teardown(the_deepest_schemas_patterns_and_calls_fit, report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
