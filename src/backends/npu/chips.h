/* The Snapdragon chips that junco knows, and what reaches the NPU of each. */
#ifndef JN_BACKENDS_NPU_CHIPS_H
#define JN_BACKENDS_NPU_CHIPS_H

#include <stdbool.h>
#include <stddef.h>

enum { JN_CHIP_NAME_BYTES = 32 };

typedef struct jn_chip {
    const char *soc;     /* as Android's ro.soc.model has it */
    const char *product; /* after "Snapdragon " */
    int hexagon;         /* the NPU's version */
    int qnn_model;       /* the number that Qualcomm's libraries know it by */
    const char *routes;
} jn_chip;

/* Writes `soc` in capitals or, if that is NULL, this device's chip. False, with "", if there is no
 * name: only Android 12 and later give one. */
bool jn_chip_name(const char *soc, char out[JN_CHIP_NAME_BYTES]);

/* The row for a name from jn_chip_name(), or NULL. */
const jn_chip *jn_chip_find(const char *name);

/* One line on `soc`, or on this device's chip if that is NULL. 256 bytes hold any. */
void jn_chip_describe(const char *soc, char *out, size_t size, bool *is_known);

#endif
