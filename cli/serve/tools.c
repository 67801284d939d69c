/* The fields that constrain a reply: tools and response_format. The engine checks the schemas. */
#include "serve/json.h"

#include <string.h>

static bool keep_text(const json_t *value, const char *param, char **out, problem *p)
{
    *out = json_text(value);
    if (!*out) {
        return refuse_for_memory(p);
    }
    return strlen(*out) <= JUNCO_MAX_JSON_BYTES ||
           refuse_field(p, param, "%s has more than %d bytes; shorten it", param,
                        JUNCO_MAX_JSON_BYTES);
}

static const char *function_name(const json_t *tool)
{
    return is_word(field(tool, "type"), "function")
               ? plain_string(field(field(tool, "function"), "name"))
               : NULL;
}

static bool take_choice(api_request *q, problem *p)
{
    const json_t *choice = field(q->root, "tool_choice");
    q->reply.required_tool = function_name(choice);
    if (q->reply.required_tool || is_word(choice, "required")) {
        q->reply.tool_choice = JUNCO_TOOLS_REQUIRED;
        return q->tools ||
               refuse_field(p, "tool_choice", "tool_choice asks for a call; give tools");
    }
    if (is_word(choice, "none")) {
        q->reply.tool_choice = q->tools ? JUNCO_TOOLS_NONE : JUNCO_TOOLS_AUTO;
        return true;
    }
    return !choice || is_word(choice, "auto") ||
           refuse_feature(p, "tool_choice",
                          "tool_choice must be auto, none, required, or {\"type\": \"function\", "
                          "\"function\": {\"name\": ...}}");
}

bool parse_tools(api_request *q, problem *p)
{
    const json_t *tools = field(q->root, "tools");
    const size_t n_tools = json.count(tools);
    if (tools && (!json_is_array(tools) || n_tools > JUNCO_MAX_TOOLS)) {
        return refuse_field(p, "tools", "tools must be an array of at most %d", JUNCO_MAX_TOOLS);
    }
    for (size_t i = 0; i < n_tools; i++) {
        if (!function_name(json.at(tools, i))) {
            return refuse_feature(p, "tools",
                                  "tools[%zu] must have the type \"function\", and a function with "
                                  "a name",
                                  i);
        }
    }
    bool calls_many = true;
    if ((n_tools > 0 && !keep_text(tools, "tools", &q->tools, p)) ||
        !take_bool(q->root, "parallel_tool_calls", &calls_many, p)) {
        return false;
    }
    q->reply.tools = q->tools;
    q->reply.flags |= q->tools && !calls_many ? JUNCO_REPLY_ONE_TOOL_CALL : 0U;
    return take_choice(q, p);
}

bool parse_response_format(api_request *q, problem *p)
{
    const json_t *format = field(q->root, "response_format");
    const json_t *type = field(format, "type");
    const json_t *schema = field(field(format, "json_schema"), "schema");
    if (!format || is_word(type, "text")) {
        return true;
    }
    if (is_word(type, "json_object") && !field(format, "schema")) {
        q->reply.schema = "{\"type\": \"object\"}";
        return true;
    }
    if (!is_word(type, "json_schema") || !json_is_object(schema)) {
        return refuse_field(p, "response_format",
                            "response_format must be {\"type\": \"text\"}, {\"type\": "
                            "\"json_object\"} or {\"type\": \"json_schema\", \"json_schema\": "
                            "{\"schema\": {...}}}");
    }
    const bool ok = keep_text(schema, "response_format", &q->schema, p);
    q->reply.schema = q->schema;
    return ok;
}
