/* JSON, schemas and calls, without a model. That all which is let through is valid is also checked
 * against Python's jsonschema, in test_tools.py. */
#include "support/unit.h"

#include "generate/grammar/arguments.h"
#include "text/json.h"

#include <pthread.h>
#include <stdio.h>

#define CALL "\xFD"
#define CALLED "\xFE"
#define END "\xFC"
#define Q "\xFF"

/* The tests write ' for ". */
static char *requoted(const char *text)
{
    char *copy = allocated(strlen(text) + 1, 1);
    for (size_t i = 0; text[i]; i++) {
        copy[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    }
    return copy;
}

static junco_status compile(jn_grammar *grammar, const char *schema, const char *tools,
                            jn_syntax syntax)
{
    char *text = requoted(schema ? schema : tools);
    const junco_reply_options options = {.schema = schema ? text : NULL,
                                         .tools = schema ? NULL : text};
    *grammar = (jn_grammar){0};
    const junco_status status = jn_grammar_compile(grammar, &options, syntax, &failure);
    free(text);
    return status;
}

static junco_status try_compile(const char *schema, const char *tools, jn_syntax syntax)
{
    jn_grammar grammar;
    const junco_status status = compile(&grammar, schema, tools, syntax);
    jn_grammar_free(&grammar);
    return status;
}

static bool can_go_on(jn_matcher *matcher)
{
    for (int byte = 0; byte < 256; byte++) {
        if (jn_matcher_allows(matcher, (jn_str){&(char){(char)byte}, 1})) {
            return true;
        }
    }
    return false;
}

/* Whole and byte by byte, which must agree. No start that is taken may be a dead end. */
static bool accepts(const jn_grammar *grammar, const char *text)
{
    jn_matcher *matcher = jn_matcher_create(grammar);
    assert_non_null(matcher);
    const bool whole =
        jn_matcher_feed(matcher, jn_str_from(text)) && jn_matcher_feed(matcher, jn_str_from(END));
    jn_matcher_reset(matcher);
    for (; *text && jn_matcher_feed(matcher, (jn_str){text, 1}); text++) {
        assert_true(can_go_on(matcher));
    }
    assert_int_equal(whole, !*text && jn_matcher_feed(matcher, jn_str_from(END)));
    jn_matcher_destroy(matcher);
    return whole;
}

/* Each of `texts` ends in a bar. */
static void expect(const jn_grammar *grammar, const char *texts, bool expected)
{
    char *copy = requoted(texts);
    for (char *text = copy, *end = NULL; (end = strchr(text, '|')); text = end + 1) {
        *end = 0;
        if (accepts(grammar, text) != expected) {
            fail_msg("%s is %s", text, expected ? "refused" : "accepted");
        }
    }
    free(copy);
}

TEST(values_are_taken_if_they_fit)
{
    static const struct {
        const char *schema, *good, *bad;
    } cases[] = {
        {"\xEF\xBB\xBF{\r\n}\r\n",
         "0|-0.5e-3|1E+22|null|''|'é鳥🐦\\n\\u00e9\\uD83D\\ude00\\/'|[ ]|[1, [2,{}]]|\n\n[]|"
         "{\n\t'a': {\n    '': true\n  }\n}|",
         "|01|1.|-|+1|.5|1e|1e100|nul|True|'\n'|'\\x'|'\\ud83d'|'\\udc00'|'\\ud83d\\u0041'|'\xC3'|"
         "'\xED\xA0\x80'|'\xE0\x80\x80'|[1,]|[,1]|{'a':1,}|{a:1}|[1,  2]|[\n\n\n]|1 |[]]|"},
        {"{'type':'string','minLength':2,'maxLength':3}", "'ab'|'é鳥🐦'|'\\ud83d\\ude00\\n\\\\'|",
         "'a'|'🐦'|'abcd'|'\\ud83d\\ude00'|5|"},
        {"{'pattern':'^(?:a[^b-d]|\\\\d{2,3}?\\\\.)+$','minLength':3,'maxLength':6}",
         "'a鳥a\\n'|'12.'|'a\\'123.'|", "'aa'|'abaa'|'1.aa'|'1234.'|'12.123.'|'aaa'|'a\\u0061aa'|"},
        {"{'pattern':'b+c|^x'}", "'abbcd'|'xy'|", "''|'ax'|'ab'|"},
        {"{'enum':['a1','é1','b',1],'allOf':[{'pattern':'^.[0-9]$'},{'pattern':'[^a]1'}]}",
         "'é1'|1|", "'a1'|'b'|"},
        {"{'format':'date'}", "'2024-02-29'|'2000-02-29'|'1999-12-31'|",
         "'2023-02-29'|'1900-02-29'|'2024-04-31'|'2024-1-1'|"},
        {"{'type':'integer','exclusiveMaximum':9223372036854775807,'maximum':18446744073709551615}",
         "9223372036854775806|", "9223372036854775807|"},
        {"{'type':'integer','minimum':-9223372036854775808}", "-9223372036854775807|", ""},
        {"{'type':'integer'}", "9223372036854775807|-9223372036854775807|",
         "9223372036854775808|1.0|1e2|-0|"},
        {"{'type':'number','exclusiveMinimum':0,'maximum':0.3}", "0.3|0.30|0.00000000000001|",
         "0|0.0|-0.1|0.30000000000001|1e-1|"},
        {"{'type':'number','minimum':1,'exclusiveMinimum':true}", "1.01|500|", "1|1.0|"},
        {"{'enum':['a','ab','q\\'',1,12,2.5,null,[1,{'x':[]}]],'maxLength':2}",
         "'a'|'ab'|'q\\''|1|12|2.5|null|[1, {'x': []}]|", "'b'|2|[1]|[1,{}]|[1,{'x':[0]}]|true|"},
        {"{'type':'string','enum':['a','long',3],'maxLength':2}", "'a'|", "'long'|3|"},
        {"{'properties':{'a':{'const':1},'b':{},'c':false,'d':{}},'required':['b']}",
         "{'b':0}|{'a':1,'b':0,'d':0}|7|",
         "{}|{'a':2,'b':0}|{'b':0,'a':1}|{'b':0,'b':0}|{'b':0,'c':0}|{'b':0,'e':0}|{'d':0,'b':0}|"},
        {"{'properties':{'a':{'type':'null'}},'additionalProperties':{'type':'integer'}}",
         "{'a':null,'ab':1,'':2}|{'b':1}|", "{'a':1}|{'b':null}|{'a':null,'a':1}|{'\\u0061':1}|"},
        {"{'prefixItems':[{'const':1},{'const':2}],'items':{'const':3},'minItems':1,'maxItems':4}",
         "[1]|[1,2,3,3]|", "[]|[2]|[1,2,2]|[1,2,3,3,3]|"},
        {"{'items':[{'const':1}],'additionalItems':false}", "[]|[1]|", "[1,1]|"},
        {"{'type':'array','items':{'$ref':'#'}}", "[[],[[]]]|", "[[1]]|"},
        {"{'$defs':{'a/b c':{'anyOf':[{'const':1}]}},'$ref':'#/$defs/a~1b%20c/anyOf/0'}", "1|",
         "2|"},
        {"{'allOf':[{'type':'integer','minimum':3},{'maximum':5}],'anyOf':[{'const':4},{'const':9}]"
         "}",
         "4|", "3|9|"},
        {"{'type':'string','nullable':true,'format':'uri','x-tag':1}", "null|'a'|", "1|"},
        {"{'type':'object','discriminator':{'propertyName':'k'},'oneOf':["
         "{'properties':{'k':{'const':1},'a':{}}},{'properties':{'k':{'const':2},'b':{}}}]}",
         "{'k':1,'a':0}|{'k':2}|", "{}|{'k':1,'b':0}|"},
    };
    for (size_t i = 0; i < JN_COUNT(cases); i++) {
        jn_grammar grammar;
        assert_ok(compile(&grammar, cases[i].schema, NULL, JN_SYNTAX_NONE));
        expect(&grammar, cases[i].good, true);
        expect(&grammar, cases[i].bad, false);
        jn_grammar_free(&grammar);
    }
}

TEST(bounds_take_exactly_the_numbers_between_them)
{
    static const int bounds[][3] = {{-120, -7, 1}, {-3, 250, 7}, {95, 104, 1}, {0, 0, 1}};
    for (size_t i = 0; i < 2 * JN_COUNT(bounds); i++) {
        const int *b = bounds[i / 2];
        const bool are_tenths = i % 2;
        char text[128];
        if (are_tenths) {
            snprintf(text, sizeof text, "{'type':'number','minimum':%de-1,'maximum':%de-1}", b[0],
                     b[1]);
        } else {
            snprintf(text, sizeof text,
                     "{'type':'integer','minimum':%d,'exclusiveMaximum':%d,'multipleOf':%d}", b[0],
                     b[1] + 1, b[2]);
        }
        jn_grammar grammar;
        assert_ok(compile(&grammar, text, NULL, JN_SYNTAX_NONE));
        for (int n = -130; n < 270; n++) {
            snprintf(text, sizeof text, "%d", n);
            if (are_tenths) {
                snprintf(text, sizeof text, "%s%d.%d", n < 0 ? "-" : "", abs(n) / 10, abs(n) % 10);
            }
            assert_int_equal(accepts(&grammar, text),
                             n >= b[0] && n <= b[1] && (are_tenths || n % b[2] == 0));
        }
        jn_grammar_free(&grammar);
    }
}

TEST(what_cannot_be_enforced_is_named)
{
    static const struct {
        const char *schema;
        junco_status status;
        const char *words;
    } cases[] = {
        {"{'items':{'uniqueItems':true}}", JUNCO_ERR_UNSUPPORTED, "\"uniqueItems\""},
        {"{'properties':{'a':{'not':{}}}}", JUNCO_ERR_UNSUPPORTED, "\"not\""},
        {"{'anyOf':[{},{'if':{}}]}", JUNCO_ERR_UNSUPPORTED, "\"if\""},
        {"{'pattern':'^(?!a)'}", JUNCO_ERR_UNSUPPORTED, "\"pattern\" with a look-around"},
        {"{'pattern':'(a)\\\\1'}", JUNCO_ERR_UNSUPPORTED, "an escape"},
        {"{'pattern':'[a-é]'}", JUNCO_ERR_UNSUPPORTED, "beyond ASCII"},
        {"{'pattern':'(a'}", JUNCO_ERR_UNSUPPORTED, "left open"},
        {"{'pattern':'a.{20}$'}", JUNCO_ERR_LIMIT, "too large"},
        {"{'type':'string','pattern':'abc','maxLength':2}", JUNCO_ERR_ARGUMENT, "no value fits"},
        {"{'maxlength':3}", JUNCO_ERR_UNSUPPORTED, "\"maxlength\""},
        {"{'multipleOf':0.5}", JUNCO_ERR_UNSUPPORTED, "\"multipleOf\" with a fraction"},
        {"{'propertyNames':{'maxLength':1}}", JUNCO_ERR_UNSUPPORTED, "\"propertyNames\""},
        {"{'items':{'$id':'a'}}", JUNCO_ERR_UNSUPPORTED, "\"$id\""},
        {"{'$ref':'other.json'}", JUNCO_ERR_UNSUPPORTED, "other.json"},
        {"{'oneOf':[{'type':'integer'},{'type':'number'}]}", JUNCO_ERR_UNSUPPORTED, "\"oneOf\""},
        {"{'oneOf':[{'const':1},{'const':1.0}]}", JUNCO_ERR_UNSUPPORTED, "\"oneOf\""},
        {"{'$ref':'#/$defs/a'}", JUNCO_ERR_ARGUMENT, "which it lacks"},
        {"{'type':'str'}", JUNCO_ERR_ARGUMENT, "wrong \"type\""},
        {"{'required':true}", JUNCO_ERR_ARGUMENT, "wrong \"required\""},
        {"{'maxItems':-1}", JUNCO_ERR_ARGUMENT, "wrong \"maxItems\""},
        {"{'items':'string'}", JUNCO_ERR_ARGUMENT, "where a schema belongs"},
        {"{'type':'integer','minimum':0.2,'maximum':0.8}", JUNCO_ERR_ARGUMENT, "no value fits"},
        {"{'type':'array','minItems':1,'items':{'$ref':'#'}}", JUNCO_ERR_ARGUMENT, "no value fits"},
        {"{'type':'number','minimum':1e30}", JUNCO_ERR_LIMIT, "digits"},
        {"{'anyOf':[{'$ref':'#'}]}", JUNCO_ERR_LIMIT, "back to itself"},
        {"{\n  'a': 1,\n}", JUNCO_ERR_ARGUMENT, "line 3, column 1"},
        {"{'a': '\\ud800'}", JUNCO_ERR_ARGUMENT, "surrogate"},
        {"{'a': 1e999}", JUNCO_ERR_LIMIT, "too large"},
        {"", JUNCO_ERR_ARGUMENT, "ends before a value"},
    };
    for (size_t i = 0; i < JN_COUNT(cases); i++) {
        assert_refused(try_compile(cases[i].schema, NULL, JN_SYNTAX_NONE), cases[i].status,
                       cases[i].words);
    }
    static const char *const tools[][2] = {
        {"{}", "not a JSON array"},
        {"[{'name':'a'},{'type':'web_search'}]", "tool 2 is not a function"},
        {"[{'name':'a b'}]", "cannot name a tool"},
        {"[{'name':'a'},{'function':{'name':'a'}}]", "two tools are named a"},
        {"[{'name':'a','parameters':{'type':'string'}}]",
         "no object fits the schema of the tool a"},
        {"[{'name':'a','input_schema':{}}]", "call it \"parameters\""},
    };
    for (size_t i = 0; i < JN_COUNT(tools); i++) {
        assert_refused(try_compile(NULL, tools[i][0], JN_SYNTAX_XML), JUNCO_ERR_ARGUMENT,
                       tools[i][1]);
    }
    assert_refused(try_compile(NULL, "[{'name':'a'}]", JN_SYNTAX_NONE), JUNCO_ERR_UNSUPPORTED,
                   "has no tools");
    assert_refused(
        try_compile(NULL, "[{'name':'a','parameters':{'required':['>']}}]", JN_SYNTAX_XML),
        JUNCO_ERR_UNSUPPORTED, "rename it");
}

/* The first % in `item` stands for its number, and a second for the next. */
static char *repeated(const char *before, const char *item, size_t count, const char *after)
{
    jn_bytes text = {0};
    bool ok = jn_bytes_append(&text, before, strlen(before));
    for (size_t i = 0; i < count; i++) {
        size_t number = i;
        for (const char *c = item; *c; c++) {
            char digits[24] = {*c};
            if (*c == '%') {
                snprintf(digits, sizeof digits, "%zu", number++);
            }
            ok = ok && jn_bytes_append(&text, digits, strlen(digits));
        }
    }
    assert_true(ok && jn_bytes_append(&text, after, strlen(after)));
    return text.items;
}

typedef struct large {
    const char *before, *item;
    size_t count;
    const char *after, *words;
} large;

static const large LARGE[] = {
    {"", "[", 100000, "", "nested more than 64"},
    {"{'title':'", "........", 1 << 17, "'}", "at most 1048576 bytes"},
    {"{'pattern':'", "(", 1000, "'}", "too large"},
    {"{'examples':[", "[0],", 250000, "0]}", "cannot be read in 32 MiB"},
    {"{'properties':{", "'%':{},", 256, "'':{}}}", "more than 256 properties"},
    {"{'anyOf':[", "{'type':'string','minLength':%},", 257, "{}]}", "more than 256 alternatives"},
    {"{'$ref':'#/$defs/0','$defs':{", "'%':{'anyOf':[{'$ref':'#/$defs/%'}]},", 99, "'99':{}}}",
     "more than 64 schemas"},
    {"{'allOf':[", "{'anyOf':[false,false,false]},", 25, "{}]}", "too long to compile"},
    {"{'$ref':'#/$defs/0','$defs':{",
     "'%':{'type':'array','minItems':1,'items':{'$ref':'#/$defs/%'}},", 65, "'65':{}}}",
     "needs a value nested"},
};

static void *compile_large(void *errors)
{
    for (size_t i = 0; i < JN_COUNT(LARGE); i++) {
        char *schema = repeated(LARGE[i].before, LARGE[i].item, LARGE[i].count, LARGE[i].after);
        failure = (junco_error){0};
        (void)try_compile(schema, NULL, JN_SYNTAX_NONE);
        ((junco_error *)errors)[i] = failure;
        free(schema);
    }
    return NULL;
}

TEST(limits_hold_within_a_small_stack)
{
    static junco_error errors[JN_COUNT(LARGE)];
    pthread_attr_t attributes;
    pthread_t thread = 0;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, compile_large, errors), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i < JN_COUNT(LARGE); i++) {
        failure = errors[i];
        assert_refused(failure.status, JUNCO_ERR_LIMIT, LARGE[i].words);
    }
}

TEST(long_lists_and_deep_values_are_followed)
{
    jn_grammar grammar;
    char *text = repeated("{'enum':[", "'v%',", 20000, "0]}");
    assert_ok(compile(&grammar, text, NULL, JN_SYNTAX_NONE));
    expect(&grammar, "'v0'|'v19999'|", true);
    expect(&grammar, "'v20000'|", false);
    jn_grammar_free(&grammar);
    free(text);

    /* Readings double at each level, and must neither run out nor end. */
    assert_ok(compile(&grammar,
                      "{'type':'array','anyOf':[{'items':{'$ref':'#'}},{'items':{'$ref':'#'}}]}",
                      NULL, JN_SYNTAX_NONE));
    for (size_t depth = JUNCO_MAX_JSON_DEPTH; depth <= JUNCO_MAX_JSON_DEPTH + 1; depth++) {
        char *opening = repeated("", "[", depth, "");
        text = repeated(opening, "]", depth, "");
        assert_int_equal(accepts(&grammar, text), depth == JUNCO_MAX_JSON_DEPTH);
        free(opening);
        free(text);
    }
    jn_grammar_free(&grammar);
}

static const char TOOLS[] =
    "[{'name':'f'},{'name':'f.g','parameters':{'properties':{'s':{'type':'string'},"
    "'n':{'type':'integer'},'b':{'type':'boolean'},'o':{'type':['string','null']},'any':{},"
    "'e':{'enum':['1','on',2]},'a:b':{'type':'array'}},'required':['s']}},"
    "{'name':'u','parameters':{'anyOf':[{'properties':{'v':{'type':'string'},'s':{}},"
    "'required':['s']},{'properties':{'v':{'type':'integer'}}}]}}]";

#define XML(name, parameters) CALL "\n<function=" name ">\n" parameters "</function>\n" CALLED
#define P(key, value) "<parameter=" key ">\n" value "\n</parameter>\n"
#define GEMMA(call) CALL "call:" call CALLED
#define JSON(name, arguments) CALL "\n{'name': '" name "', 'arguments': " arguments "}\n" CALLED

TEST(calls_become_json_by_their_schemas)
{
    static const struct {
        jn_syntax syntax;
        const char *text;
        const char *arguments; /* NULL if it is refused */
    } cases[] = {
        {JN_SYNTAX_XML, XML("f", ""), "{}"},
        {JN_SYNTAX_XML, XML("f.g", P("n", "7") P("s", "007")), "{'n': 7, 's': '007'}"},
        {JN_SYNTAX_XML, XML("f.g", P("s", "true") P("b", "True") P("o", "None")),
         "{'s': 'true', 'b': true, 'o': null}"},
        {JN_SYNTAX_XML, XML("f.g", P("s", "\n {'a\\n'}\\ </parameter>\n</param\n") P("o", "5")),
         "{'s': '\\n {\\'a\\\\n\\'}\\\\ </parameter>\\n</param\\n', 'o': '5'}"},
        {JN_SYNTAX_XML, XML("f.g", P("s", "") P("any", "007") P("e", "1")),
         "{'s': '', 'any': '007', 'e': '1'}"},
        {JN_SYNTAX_XML, XML("f.g", "<parameter=s>\n</parameter>\n" P("e", "2")),
         "{'s': '', 'e': 2}"},
        {JN_SYNTAX_XML, XML("f.g", P("s", "'q'") P("a:b", "[\n  1,{'k':', \\':'}]")),
         "{'s': '\\'q\\'', 'a:b': [1, {'k': ', \\':'}]}"},
        {JN_SYNTAX_XML, XML("u", P("v", "1")), "{'v': 1}"},
        {JN_SYNTAX_XML, XML("u", P("v", "1") P("s", "1")), "{'v': '1', 's': 1}"},
        {JN_SYNTAX_XML, XML("g", ""), NULL},
        {JN_SYNTAX_XML, XML("f", P("s", "")), NULL},
        {JN_SYNTAX_XML, XML("f.g", ""), NULL},
        {JN_SYNTAX_XML, XML("f.g", P("s", "") P("s", "")), NULL},
        {JN_SYNTAX_XML, XML("f.g", P("s", "") P("n", "007")), NULL},
        {JN_SYNTAX_XML, XML("f.g", P("s", "") "<parameter=n>\n</parameter>\n"), NULL},
        {JN_SYNTAX_GEMMA, GEMMA("f{}"), "{}"},
        {JN_SYNTAX_GEMMA, GEMMA("f.g{b:true,n:7,o:" Q "true" Q ",s:" Q "007" Q "}"),
         "{'b': true, 'n': 7, 'o': 'true', 's': '007'}"},
        {JN_SYNTAX_GEMMA, GEMMA("f.g{s:" Q "{'a\\n'},\n<|'|>\\" Q "}"),
         "{'s': '{\\'a\\\\n\\'},\\n<|\\'|>\\\\'}"},
        {JN_SYNTAX_GEMMA, GEMMA("f.g{" Q "a:b" Q ":[{k '1:[true,null],j:{}},-2.5],s:" Q Q "}"),
         "{'a:b': [{'k \\'1': [true, null], 'j': {}}, -2.5], 's': ''}"},
        {JN_SYNTAX_GEMMA, GEMMA("f.{}"), NULL},
        {JN_SYNTAX_GEMMA, GEMMA("f.g{s:'a'}"), NULL},
        {JN_SYNTAX_JSON, JSON("f.g", "{'o':'true','s': '007 {\\'\\\\'}"),
         "{'o': 'true', 's': '007 {\\'\\\\'}"},
        {JN_SYNTAX_JSON, JSON("h", "{}"), NULL},
    };
    for (size_t i = 0; i < JN_COUNT(cases); i++) {
        jn_grammar grammar;
        assert_ok(compile(&grammar, NULL, TOOLS, cases[i].syntax));
        char *text = requoted(cases[i].text);
        assert_int_equal(accepts(&grammar, text), cases[i].arguments != NULL);
        if (cases[i].arguments) {
            jn_calls calls = {0};
            char *expected = requoted(cases[i].arguments);
            assert_true(jn_call_convert(&grammar, jn_str_from(text), &calls));
            assert_string_equal(calls.items[0].arguments, expected);
            jn_calls_free(&calls);
            free(expected);
        }
        free(text);
        jn_grammar_free(&grammar);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_taken_if_they_fit),
        cmocka_unit_test(bounds_take_exactly_the_numbers_between_them),
        cmocka_unit_test(what_cannot_be_enforced_is_named),
        cmocka_unit_test(limits_hold_within_a_small_stack),
        cmocka_unit_test(long_lists_and_deep_values_are_followed),
        cmocka_unit_test(calls_become_json_by_their_schemas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
