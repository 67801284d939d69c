#include "serve/request.h"

#include <stdarg.h>

void set_problem(problem *p, unsigned status, const char *code, const char *param,
                 const char *format, ...)
{
    p->status = status;
    p->code = code;
    snprintf(p->param, sizeof p->param, "%s", param);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(p->message, sizeof p->message, format, arguments);
    va_end(arguments);
}

bool accepted(problem *p, const char *param, junco_status status, const junco_error *error)
{
    switch (status) {
    case JUNCO_OK:
        return true;
    case JUNCO_ERR_CONTEXT_FULL:
        return refuse(p, 400, "context_length_exceeded", "%s (--ctx)", error->message);
    case JUNCO_ERR_MEMORY:
        return refuse(p, 503, "out_of_memory", "%s (--memory)", error->message);
    case JUNCO_ERR_UNSUPPORTED:
        return refuse_feature(p, param, "%s", error->message);
    case JUNCO_ERR_ARGUMENT:
    case JUNCO_ERR_TEMPLATE:
    case JUNCO_ERR_LIMIT:
        return refuse_field(p, param, "%s", error->message);
    default:
        return refuse(p, 500, "engine_error", "%s", error->message);
    }
}
