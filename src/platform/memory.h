/* This process's memory, as the kernel counts it. */
#ifndef JN_PLATFORM_MEMORY_H
#define JN_PLATFORM_MEMORY_H

#include "junco.h"

/* Fills every field but peak_anon_bytes, for which the kernel keeps no figure. */
junco_status jn_memory_read(junco_memory_usage *usage, junco_error *error);

#endif
