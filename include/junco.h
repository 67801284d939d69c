/* junco: runs large language models from GGUF files on Android and Linux. */
#ifndef JUNCO_H
#define JUNCO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JUNCO_API __attribute__((visibility("default")))

typedef enum junco_status {
    JUNCO_OK = 0,
    JUNCO_ERR_ARGUMENT = 1,     /* the caller passed something that the function does not take */
    JUNCO_ERR_IO = 2,           /* a file could not be opened, read or mapped */
    JUNCO_ERR_FORMAT = 3,       /* the model file is damaged or contradicts itself */
    JUNCO_ERR_UNSUPPORTED = 4,  /* the input is valid, but junco cannot run it */
    JUNCO_ERR_MEMORY = 5,       /* memory or threads ran out */
    JUNCO_ERR_CONTEXT_FULL = 6, /* the tokens do not fit the conversation's context */
    JUNCO_ERR_CANCELLED = 7,    /* the work was cancelled */
    JUNCO_ERR_TEMPLATE = 8,     /* the chat template is invalid or refused the messages */
    JUNCO_ERR_LIMIT = 9,        /* the input is past a documented limit */
} junco_status;

/* Filled in by a function that fails. Every `error` argument may be NULL. */
typedef struct junco_error {
    junco_status status;
    char message[508]; /* one line of UTF-8 that names the cause and the remedy */
} junco_error;

typedef int32_t junco_token;

/* How attention keys and values are stored. */
typedef enum junco_kv_type {
    JUNCO_KV_F16 = 0,
    JUNCO_KV_F32 = 1,
} junco_kv_type;

#ifdef __cplusplus
}
#endif

#endif
