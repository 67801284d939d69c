/* Walks a template's tree. */
#include "text/jinja/render.h"

enum { MAX_STEPS = 100 * 1000 * 1000, MAX_MEMORY_BYTES = 256 << 20 };

/* Keeps a rare case's locals out of the frames that recurse. */
#define NOINLINE __attribute__((noinline))

typedef enum flow { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE } flow;

/* In the arena, since a macro may outlive the block that defined it. */
typedef struct scope {
    struct scope *parent;
    jn_member *variables; /* each key is a name */
    size_t count;
    size_t capacity;
} scope;

static void evaluate(jn_render *r, scope *s, const jn_node *node, jn_value *out);
static flow execute(jn_render *r, scope *s, const jn_node *node, jn_value *out);

static scope *open_scope(jn_render *r, scope *parent)
{
    scope *s = jn_allocate(r, 1, sizeof *s);
    if (s) {
        *s = (scope){.parent = parent};
    }
    return s;
}

static jn_value *find_variable(jn_render *r, const scope *s, jn_str name)
{
    (void)jn_spend(r, s->count * (8 + name.size) / 64);
    return jn_dict_find(&(jn_value){.dict = {s->variables, s->count}}, name);
}

NOINLINE static void set_variable(jn_render *r, scope *s, jn_str name, const jn_value *value)
{
    jn_value *old = find_variable(r, s, name);
    if (old) {
        *old = *value;
        return;
    }
    if (s->count == s->capacity) {
        jn_member *variables = jn_allocate(r, 2 * s->capacity + 4, sizeof *variables);
        if (!variables) {
            return;
        }
        for (size_t i = 0; i < s->count; i++) {
            variables[i] = s->variables[i];
        }
        s->variables = variables;
        s->capacity = 2 * s->capacity + 4;
    }
    s->variables[s->count++] = (jn_member){jn_value_string(name), *value};
}

NOINLINE static void look_up(jn_render *r, const scope *s, jn_str name, jn_value *out)
{
    for (; s; s = s->parent) {
        const jn_value *value = find_variable(r, s, name);
        if (value) {
            *out = *value;
            return;
        }
    }
    const jn_builtin *function = jn_find_builtin(jn_functions, name);
    *out = function ? (jn_value){.kind = JN_VALUE_BUILTIN, .object = {NULL, function}}
                    : (jn_value){.string = {name.data, NULL, name.size}};
}

static bool holds(jn_render *r, scope *s, const jn_node *node)
{
    jn_value value;
    evaluate(r, s, node, &value);
    return jn_is_true(&value);
}

NOINLINE static void evaluate_container(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    const bool is_dict = node->kind == JN_NODE_DICT;
    *out =
        (jn_value){.kind = is_dict ? JN_VALUE_DICT
                                   : (node->kind == JN_NODE_LIST ? JN_VALUE_LIST : JN_VALUE_TUPLE)};
    for (const jn_node *item = node->a; item && r->status == JUNCO_OK; item = item->next) {
        jn_value first;
        evaluate(r, s, item, &first);
        if (is_dict) {
            jn_value second;
            item = item->next;
            evaluate(r, s, item, &second);
            jn_set_member(r, out, first, second);
        } else {
            jn_add_item(r, out, first);
        }
    }
}

NOINLINE static void capture(jn_render *r, scope *s, const jn_node *statements, jn_value *out)
{
    *out = jn_empty_string();
    if (s && execute(r, s, statements, out) != FLOW_ON) {
        (void)jn_render_fail(r, JUNCO_ERR_TEMPLATE, "break or continue is outside a loop");
    }
}

NOINLINE static void call_macro(jn_render *r, const jn_value *macro, const jn_arguments *arguments,
                                jn_value *out)
{
    const jn_node *definition = macro->object.code;
    scope *s = open_scope(r, macro->object.state);
    size_t n_placed = 0;
    size_t n_named = 0;
    for (const jn_node *parameter = definition->a; s && parameter && jn_spend(r, 1);
         parameter = parameter->next) {
        jn_value value = jn_value_string(parameter->name);
        const jn_value *named = jn_find_member(r, &arguments->named, &value);
        if (n_placed < arguments->positional.list.count) {
            value = arguments->positional.list.items[n_placed++];
        } else if (named) {
            value = *named;
            n_named++;
        } else if (parameter->a) {
            evaluate(r, s, parameter->a, &value);
        } else {
            value.kind = JN_VALUE_UNDEFINED;
        }
        set_variable(r, s, parameter->name, &value);
    }
    if (n_placed < arguments->positional.list.count || n_named < arguments->named.dict.count) {
        (void)jn_render_fail(r, JUNCO_ERR_TEMPLATE, "the macro %.*s does not take those arguments",
                             JN_STR_ARGS(definition->name));
    }
    capture(r, s, definition->b, out);
}

/* A call, a filter or a test. */
NOINLINE static void evaluate_call(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    jn_value subject;
    jn_arguments arguments = {jn_value_list(), jn_value_dict()};
    evaluate(r, s, node->a, &subject);
    for (const jn_node *argument = node->b; argument && r->status == JUNCO_OK;
         argument = argument->next) {
        evaluate(r, s, argument, out);
        if (argument->keyword.size) {
            jn_set_member(r, &arguments.named, jn_value_string(argument->keyword), *out);
        } else {
            jn_add_item(r, &arguments.positional, *out);
        }
    }
    if (r->status != JUNCO_OK) {
        return;
    }
    if (node->kind == JN_NODE_FILTER) {
        *out = jn_apply_filter(r, node->name, &subject, &arguments);
    } else if (node->kind == JN_NODE_TEST) {
        *out = jn_value_bool(jn_apply_test(r, node->name, &subject, &arguments));
    } else if (subject.kind == JN_VALUE_BUILTIN) {
        *out = ((const jn_builtin *)subject.object.code)->call(r, subject.object.state, &arguments);
    } else if (subject.kind == JN_VALUE_MACRO) {
        call_macro(r, &subject, &arguments, out);
    } else {
        (void)jn_refuse(r, "call", &subject);
    }
}

NOINLINE static void evaluate_comparison(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    jn_value left;
    evaluate(r, s, node->a, &left);
    bool truth = true;
    for (const jn_node *operand = node->b; operand && truth; operand = operand->next) {
        evaluate(r, s, operand, out);
        truth = jn_compare(r, operand->keyword, &left, out);
        left = *out;
    }
    *out = jn_value_bool(truth);
}

NOINLINE static void evaluate_slice(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    const jn_node *const nodes[] = {node->b, node->c, node->d};
    jn_value bounds[3];
    evaluate(r, s, node->a, out);
    for (size_t i = 0; i < 3; i++) {
        bounds[i] = jn_value_none();
        if (nodes[i]) {
            evaluate(r, s, nodes[i], &bounds[i]);
        }
    }
    *out = jn_get_slice(r, out, bounds);
}

/* `*out` is the first operand, and becomes the result. */
NOINLINE static void finish_operation(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    jn_value other = jn_value_int(node->kind == JN_NODE_SIGN && node->name.data[0] == '-' ? -1 : 1);
    if (node->b) {
        evaluate(r, s, node->b, &other);
    }
    if (node->kind == JN_NODE_ATTRIBUTE) {
        *out = jn_get_attribute(r, out, node->name);
    } else if (node->kind == JN_NODE_ITEM) {
        *out = jn_get_item(r, out, &other);
    } else if (node->kind == JN_NODE_SIGN && !jn_is_number(out)) {
        (void)jn_refuse(r, "put a sign before", out);
    } else {
        *out = jn_calculate(r, node->kind == JN_NODE_SIGN ? jn_str_from("*") : node->name, out,
                            &other);
    }
}

/* A missing node gives an undefined value. */
static void evaluate(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    *out = (jn_value){0};
    if (!node || !jn_descend(r)) {
        return;
    }
    switch (node->kind) {
    case JN_NODE_CONSTANT:
        *out = node->constant;
        break;
    case JN_NODE_NAME:
        look_up(r, s, node->name, out);
        break;
    case JN_NODE_LIST:
    case JN_NODE_TUPLE:
    case JN_NODE_DICT:
        evaluate_container(r, s, node, out);
        break;
    case JN_NODE_SLICE:
        evaluate_slice(r, s, node, out);
        break;
    case JN_NODE_CALL:
    case JN_NODE_FILTER:
    case JN_NODE_TEST:
        evaluate_call(r, s, node, out);
        break;
    case JN_NODE_COMPARE:
        evaluate_comparison(r, s, node, out);
        break;
    case JN_NODE_NOT:
        *out = jn_value_bool(!holds(r, s, node->a));
        break;
    case JN_NODE_AND:
    case JN_NODE_OR:
        evaluate(r, s, node->a, out);
        if (jn_is_true(out) == (node->kind == JN_NODE_AND)) {
            evaluate(r, s, node->b, out);
        }
        break;
    case JN_NODE_CHOICE:
        evaluate(r, s, holds(r, s, node->a) ? node->b : node->c, out);
        break;
    case JN_NODE_CAPTURE:
        capture(r, open_scope(r, s), node->a, out);
        break;
    default:
        evaluate(r, s, node->a, out);
        finish_operation(r, s, node, out);
    }
    if (r->status != JUNCO_OK) {
        *out = (jn_value){0};
    }
    r->depth--;
}

NOINLINE static void assign(jn_render *r, scope *s, const jn_node *target, const jn_value *value)
{
    if (target->kind == JN_NODE_NAME) {
        set_variable(r, s, target->name, value);
        return;
    }
    if (target->kind == JN_NODE_ATTRIBUTE) {
        jn_value object;
        evaluate(r, s, target->a, &object);
        if (object.kind == JN_VALUE_NAMESPACE) {
            jn_set_member(r, object.object.state, jn_value_string(target->name), *value);
        } else {
            (void)jn_refuse(r, "set an attribute of", &object);
        }
        return;
    }
    const jn_value items = jn_items_of(r, value);
    const jn_node *name = target->a;
    size_t i = 0;
    for (; name && i < items.list.count && jn_spend(r, 1); name = name->next) {
        set_variable(r, s, name->name, &items.list.items[i++]);
    }
    if (name || i < items.list.count) {
        (void)jn_render_fail(r, JUNCO_ERR_TEMPLATE, "%zu values do not match the names given",
                             items.list.count);
    }
}

/* The items that pass the loop's `if`. */
NOINLINE static void choose_items(jn_render *r, scope *inner, const jn_node *node, jn_value *out)
{
    evaluate(r, inner->parent, node->b, out);
    const jn_value all = jn_items_of(r, out);
    *out = node->e ? jn_value_list() : all;
    for (size_t i = 0; node->e && i < all.list.count && jn_spend(r, 1); i++) {
        assign(r, inner, node->a, &all.list.items[i]);
        if (holds(r, inner, node->e)) {
            jn_add_item(r, out, all.list.items[i]);
        }
    }
}

NOINLINE static flow execute_for(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    scope *inner = open_scope(r, s);
    jn_loop *loop = jn_allocate(r, 1, sizeof *loop);
    if (!inner || !loop) {
        return FLOW_ON;
    }
    choose_items(r, inner, node, &loop->items);
    flow last = FLOW_ON;
    for (size_t i = 0; i < loop->items.list.count && last != FLOW_BREAK && jn_spend(r, 2); i++) {
        loop->index = i;
        inner->count = 0; /* what one round sets, the next does not see */
        set_variable(r, inner, jn_str_from("loop"),
                     &(jn_value){.kind = JN_VALUE_LOOP, .object = {loop, NULL}});
        assign(r, inner, node->a, &loop->items.list.items[i]);
        last = execute(r, inner, node->c, out);
    }
    inner->count = 0;
    return loop->items.list.count ? FLOW_ON : execute(r, inner, node->d, out);
}

NOINLINE static void execute_simple(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    jn_value value = {.kind = JN_VALUE_MACRO, .object = {s, node}};
    if (node->kind == JN_NODE_MACRO) {
        set_variable(r, s, node->name, &value);
    } else if (node->kind == JN_NODE_SET) {
        evaluate(r, s, node->b, &value);
        assign(r, s, node->a, &value);
    } else {
        evaluate(r, s, node->a, &value);
        jn_add_marked(r, out, jn_to_string(r, &value).string);
    }
}

static flow execute(jn_render *r, scope *s, const jn_node *node, jn_value *out)
{
    flow result = FLOW_ON;
    for (; node && result == FLOW_ON && jn_descend(r); node = node->next) {
        r->line = node->line;
        if (node->kind == JN_NODE_IF) {
            result = execute(r, s, holds(r, s, node->a) ? node->b : node->c, out);
        } else if (node->kind == JN_NODE_FOR) {
            result = execute_for(r, s, node, out);
        } else if (node->kind == JN_NODE_BREAK || node->kind == JN_NODE_CONTINUE) {
            result = node->kind == JN_NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
        } else {
            execute_simple(r, s, node, out);
        }
        r->depth--;
    }
    return result;
}

junco_status jn_jinja_render(const jn_jinja *jinja, const jn_value *variables, jn_arena *arena,
                             jn_marked *out, junco_error *error)
{
    jn_render r = {.arena = arena, .error = error, .line = 1, .steps_left = MAX_STEPS};
    scope given = {.variables = variables->dict.members, .count = variables->dict.count};
    const size_t limit_before = arena->limit_bytes;
    arena->limit_bytes = limit_before ? limit_before : arena->size_bytes + MAX_MEMORY_BYTES;
    jn_value text;
    capture(&r, open_scope(&r, &given), jinja->statements, &text);
    arena->limit_bytes = limit_before;
    *out = text.string;
    return r.status;
}
