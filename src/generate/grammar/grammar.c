#include "generate/grammar/grammar.h"

#include "generate/calls.h"
#include "generate/grammar/schema.h"
#include "text/json.h"

#include <stdio.h>

static junco_status read_json(jn_grammar *g, const char *text, const char *what, jn_value **out,
                              junco_error *error)
{
    *out = jn_arena_alloc(&g->arena, 1, sizeof **out);
    const junco_status status = *out ? jn_json_read(&g->arena, jn_str_from(text), what, *out, error)
                                     : jn_fail_memory(error, what);
    return g->arena.hit_limit
               ? jn_fail(error, JUNCO_ERR_LIMIT, "%s cannot be read in %d MiB; send less", what,
                         JN_MAX_GRAMMAR_BYTES >> 20)
               : status;
}

static const jn_value *member(const jn_value *object, const char *key)
{
    const jn_value *found =
        object->kind == JN_VALUE_DICT ? jn_dict_find(object, jn_str_from(key)) : NULL;
    return found && found->kind != JN_VALUE_NONE ? found : NULL;
}

static junco_status compile_arguments(jn_grammar *g, jn_tool *tool, const jn_value *function,
                                      junco_error *error)
{
    char what[JN_MAX_TOOL_NAME_BYTES + 32];
    snprintf(what, sizeof what, "the schema of the tool %.*s", JN_STR_ARGS(tool->name));
    jn_member closed = {jn_value_string(jn_str_from("additionalProperties")), jn_value_bool(false)};
    const jn_value none = {.kind = JN_VALUE_DICT, .dict = {&closed, 1}};
    const jn_value *schema = member(function, "parameters");
    if (!schema && (member(function, "input_schema") || member(function, "inputSchema"))) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%s has another name; call it \"parameters\"",
                       what);
    }
    return jn_schema_compile(g, schema ? schema : &none, g->syntax, what, &tool->arguments, error);
}

/* Templates take a tool as the "function" of an outer object. */
static junco_status add_tool(jn_grammar *g, size_t index, const jn_value *given, junco_error *error)
{
    const jn_value *inner = member(given, "function");
    const jn_value *function = inner ? inner : given;
    const jn_value *name = member(function, "name");
    const jn_value *description = member(function, "description");
    if (!name || name->kind != JN_VALUE_STRING ||
        (description && description->kind != JN_VALUE_STRING)) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "tool %zu is not a function; make it an object whose \"name\", and any "
                       "\"description\", is a string",
                       index + 1);
    }
    jn_tool *tool = &g->tools[index];
    tool->name = jn_value_str(name);
    JN_TRY(jn_check_tool_name(tool->name, error));
    for (size_t i = 0; i < index; i++) {
        if (jn_str_equal(g->tools[i].name, tool->name)) {
            return jn_fail(error, JUNCO_ERR_ARGUMENT, "two tools are named %.*s; rename one",
                           JN_STR_ARGS(tool->name));
        }
    }
    jn_value outer = jn_value_dict();
    (void)jn_dict_set(&g->arena, &outer, "type", jn_value_string(jn_str_from("function")));
    (void)jn_dict_set(&g->arena, &outer, "function", *function);
    (void)jn_list_append(&g->arena, &g->declarations, inner ? *given : outer);
    return compile_arguments(g, tool, function, error);
}

static junco_status read_tools(jn_grammar *g, const char *text, junco_error *error)
{
    jn_value *list = NULL;
    JN_TRY(read_json(g, text, "the tools", &list, error));
    if (list->kind != JN_VALUE_LIST) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "the tools are not a JSON array; put them in []");
    }
    const size_t count = list->list.count;
    if (count == 0) {
        return JUNCO_OK;
    }
    if (count > JUNCO_MAX_TOOLS) {
        return jn_fail(error, JUNCO_ERR_LIMIT, "there are %zu tools; give at most %d", count,
                       JUNCO_MAX_TOOLS);
    }
    if (g->syntax == JN_SYNTAX_NONE) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, JN_NO_TOOLS);
    }
    g->tools = jn_arena_alloc(&g->arena, count, sizeof *g->tools);
    g->declarations = jn_value_list();
    for (size_t i = 0; !g->arena.failed && i < count; i++) {
        JN_TRY(add_tool(g, i, &list->list.items[i], error));
    }
    return g->arena.failed ? jn_fail_memory(error, "the tools") : JUNCO_OK;
}

static junco_status choose_tools(jn_grammar *g, const junco_reply_options *o, junco_error *error)
{
    const size_t n_tools = g->declarations.list.count;
    jn_value names = jn_value_list();
    for (size_t i = 0; i < n_tools; i++) {
        (void)jn_list_append(&g->arena, &names, jn_value_string(g->tools[i].name));
    }
    if (g->arena.failed || !jn_words_spell(&g->arena, &names, JN_SPELL_STRINGS, &g->names)) {
        return jn_fail_memory(error, "the tools");
    }
    g->must_call = o->tool_choice == JUNCO_TOOLS_REQUIRED || o->required_tool;
    g->max_calls = n_tools == 0 || o->tool_choice == JUNCO_TOOLS_NONE ? 0
                   : o->flags & JUNCO_REPLY_ONE_TOOL_CALL             ? 1
                                                                      : JUNCO_MAX_TOOLS;
    if (g->must_call && g->max_calls == 0) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "a call is required, but no tool may be called; give tools and allow them");
    }
    if (!o->required_tool) {
        return JUNCO_OK;
    }
    for (size_t i = 0; i < n_tools; i++) {
        if (jn_str_is(g->names.items[i].text, o->required_tool)) {
            g->names = (jn_words){&g->names.items[i], 1};
            return JUNCO_OK;
        }
    }
    return jn_fail(error, JUNCO_ERR_ARGUMENT, "no tool is named %.*s; require one that is declared",
                   JN_STR_ARGS(jn_str_from(o->required_tool)));
}

junco_status jn_grammar_compile(jn_grammar *grammar, const junco_reply_options *options,
                                jn_syntax syntax, junco_error *error)
{
    jn_grammar *g = grammar;
    g->arena.limit_bytes = JN_MAX_GRAMMAR_BYTES;
    g->syntax = syntax;
    if ((unsigned)options->tool_choice > JUNCO_TOOLS_REQUIRED) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT, "%d is not a JUNCO_TOOLS_ value",
                       (int)options->tool_choice);
    }
    if (options->schema) {
        jn_value *schema = NULL;
        JN_TRY(read_json(g, options->schema, "the schema", &schema, error));
        JN_TRY(jn_schema_compile(g, schema, JN_SYNTAX_NONE, "the schema", &g->answer, error));
    }
    JN_TRY(options->tools ? read_tools(g, options->tools, error) : JUNCO_OK);
    return choose_tools(g, options, error);
}

void jn_grammar_free(jn_grammar *grammar)
{
    jn_arena_free(&grammar->arena);
}
