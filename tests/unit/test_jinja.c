/* What Jinja2 cannot be asked about: the marks on users' text, and the limits. The rest is compared
 * with it in tests/python/test_templates.py. */
#include "support/unit.h"

#include "base/array.h"
#include "text/jinja/jinja.h"

#include <pthread.h>

static char shown[256]; /* the output, with # for each of the user's bytes */

static junco_status render(const char *source)
{
    jn_jinja *jinja = NULL;
    jn_arena arena = {.limit_bytes = 16 << 20};
    jn_value variables = jn_value_dict();
    assert_true(
        jn_dict_set(&arena, &variables, "u", jn_value_user_string(&arena, jn_str_from(" <a b> "))));
    jn_marked out = {0};
    junco_status status = jn_jinja_parse(&jinja, jn_str_from(source), &failure);
    status =
        status == JUNCO_OK ? jn_jinja_render(jinja, &variables, &arena, &out, &failure) : status;
    memset(shown, 0, sizeof shown);
    for (size_t i = 0; i < out.size && i + 1 < sizeof shown; i++) {
        shown[i] = (char)(out.plain && out.plain[i] ? '#' : out.data[i]);
    }
    jn_arena_free(&arena);
    jn_jinja_free(jinja);
    return status;
}

TEST(marks_survive_everything_that_a_template_does_to_text)
{
    static const char *const cases[][2] = {
        {"[{{ u }}]", "[#######]"},
        {"{{ '[' + u|trim + ']' ~ u.strip().upper() }}", "[#####]#####"},
        {"{{ u.split()|join('-') }}{{ u[1] }}{{ u[::-3] }}", "##-######"},
        {"{{ u.replace('a', 'X') }}{{ 'p_q'.replace('_', u[1:3]) }}", "##X####p##q"},
        {"{{ {'k': u}|tojson }}{{ [u[1]] }}", "{\"k\": \"#######\"}['#']"},
        {"{% set s %}({{ u|trim }}){% endset %}{{ s * 2 }}", "(#####)(#####)"},
        {"{% macro m(x) %}<{{ x|first }}>{% endmacro %}{{ m(u) }}{{ '{}!'.format(u[0]) }}",
         "<#>#!"},
        {"{% for c in u|trim|list|sort %}{{ c|string|safe }}{% endfor %}|{{ u|indent(1, true) }}",
         "#####| #######"},
    };
    for (size_t i = 0; i < JN_COUNT(cases); i++) {
        assert_ok(render(cases[i][0]));
        assert_string_equal(shown, cases[i][1]);
    }
}

TEST(errors_give_the_line_and_the_cause)
{
    assert_refused(render("a\n{{ x.y }}"), JUNCO_ERR_TEMPLATE,
                   "line 2 of the chat template: cannot look into \"x\"");
    assert_refused(render("\n\n{{ raise_exception('No.') }}"), JUNCO_ERR_TEMPLATE, "line 3");
    assert_non_null(strstr(failure.message, "No."));
    assert_refused(render("{% if u %}"), JUNCO_ERR_TEMPLATE, "expected \"endif\"");
    assert_refused(render("{% include 'other' %}"), JUNCO_ERR_UNSUPPORTED, "include");
    assert_refused(render("{{ u|wordwrap }}"), JUNCO_ERR_UNSUPPORTED, "wordwrap");
    assert_refused(render("{{ 2 ** 64 }}"), JUNCO_ERR_LIMIT, "64 bits");
    assert_refused(render("\xFF"), JUNCO_ERR_TEMPLATE, "UTF-8");
}

TEST(memory_is_bounded)
{
    assert_refused(render("{{ u * 10 ** 12 }}"), JUNCO_ERR_LIMIT, "too much memory");
    assert_refused(render("{% set n = namespace(s=u) %}{% for i in range(99) %}{% set n.s = n.s ~ "
                          "n.s %}{% endfor %}"),
                   JUNCO_ERR_LIMIT, "too much memory");
    assert_refused(render("{{ range(10 ** 9) }}"), JUNCO_ERR_LIMIT, "");
}

TEST(a_range_for_each_message_takes_no_memory_for_each_number)
{
    assert_ok(render("{% for i in range(2000) %}{% set a = range(i - 1, -1, -1) %}"
                     "{% set b = range(i + 1, 2000) %}"
                     "{{ (a|first, a|last, b|first, b|last) if i == 1500 }}{% endfor %}"));
    assert_string_equal(shown, "(1499, 0, 1501, 1999)");
}

TEST(time_is_bounded)
{
    assert_refused(
        render(
            "{% set a = u * 100000 %}{% for i in range(9999) %}{{ '' if a|length }}{% endfor %}"),
        JUNCO_ERR_LIMIT, "too long");
}

/* With `after` NULL, the piece's brackets and the tag are closed. */
static junco_status render_repeated(const char *before, const char *piece, const char *after)
{
    jn_bytes source = {0};
    assert_true(jn_bytes_append(&source, before, strlen(before)));
    for (size_t i = 0; i < 5000; i++) {
        assert_true(jn_bytes_append(&source, piece, strlen(piece)));
    }
    for (size_t i = 0; !after && i < 5000; i++) {
        assert_true(jn_bytes_append(&source, *piece == '(' ? ")" : "]", 1));
    }
    after = after ? after : " }}";
    assert_true(jn_bytes_append(&source, after, strlen(after)));
    const junco_status status = render(source.items);
    free(source.items);
    return status;
}

static void *go_deep(void *count)
{
    static const char *const repeated[][3] = {
        {"{{ ", "(", NULL},
        {"{{ ", "[", NULL},
        {"{{ ", "-", "1 }}"},
        {"{{ ", "not ", "1 }}"},
        {"{{ 1", " + 1", " }}"},
        {"{{ u", "|trim", " }}"},
        {"{{ ", "1 if 0 else ", "1 }}"},
        {"", "{% if 1 %}", ""},
        {"{{ ", "u is eq [", NULL},
        {"{% if 0 %}", "{% elif 0 %}", "{% endif %}"},
    };
    static const char *const recursive[] = {
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% macro m() %}{% for i in [1] %}{% set x %}{{ [m()] }}{% endset %}{% endfor %}{% "
        "endmacro %}{{ m() }}",
        "{% set n = namespace(v=1) %}{% for i in range(999) %}{% set n.v = {1: n.v} %}{% endfor "
        "%}{{ n.v|tojson }}",
        "{% set n = namespace(v=1) %}{% for i in range(999) %}{% set n.v = [n.v] %}{% endfor %}{{ "
        "n.v == n.v }}",
    };
    for (size_t i = 0; i < JN_COUNT(repeated); i++) {
        *(size_t *)count +=
            render_repeated(repeated[i][0], repeated[i][1], repeated[i][2]) == JUNCO_ERR_LIMIT;
    }
    for (size_t i = 0; i < JN_COUNT(recursive); i++) {
        *(size_t *)count += render(recursive[i]) == JUNCO_ERR_LIMIT;
    }
    return NULL;
}

TEST(depth_is_bounded_within_a_small_stack)
{
    pthread_attr_t attributes;
    pthread_t thread = 0;
    size_t n_refused = 0;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, go_deep, &n_refused), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    assert_int_equal(n_refused, 14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(marks_survive_everything_that_a_template_does_to_text),
        cmocka_unit_test(errors_give_the_line_and_the_cause),
        cmocka_unit_test(memory_is_bounded),
        cmocka_unit_test(a_range_for_each_message_takes_no_memory_for_each_number),
        cmocka_unit_test(time_is_bounded),
        cmocka_unit_test(depth_is_bounded_within_a_small_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
