/* Where the commands differ for a .litertlm model. */
#ifndef CLI_LITERTLM_H
#define CLI_LITERTLM_H

#include "cli.h"

#include <string.h>

static inline bool is_litertlm(const junco_engine *engine)
{
    return strcmp(junco_engine_model(engine)->format, "litertlm") == 0;
}

/* False, and silent, if the file cannot be read. */
bool names_litertlm(const char *path);

bool bench_litertlm(const settings *s);

#endif
