/* Recognising the files that people pass by mistake for a model. */
#ifndef JN_FORMATS_SNIFF_H
#define JN_FORMATS_SNIFF_H

#include "base/str.h"

/* Completes "FILE is ..." with what `bytes`, which lack GGUF's signature, are and what to do. */
const char *jn_sniff_describe(jn_str bytes);

#endif
