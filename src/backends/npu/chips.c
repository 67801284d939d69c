#include "backends/npu/chips.h"

#include "base/array.h"
#include "platform/environment.h"

#include <stdio.h>
#include <string.h>

/* Qualcomm's emulator runs 4 and 8 bits on all of these; no row has been checked on a phone. The
 * vendor file lists of phones with an 8 Gen 2 or 8 Gen 3 have no NNAPI driver. */
#define QNN "qnn at 4 and 8 bits (run on the emulator only); "
#define NO_NNAPI "; nnapi has no driver, by reports"

static const jn_chip chips[] = {
    {"SM8450", "8 Gen 1", 69, 36, QNN "litert and nnapi at 8 bits (unconfirmed)"},
    {"SM8475", "8+ Gen 1", 69, 42, QNN "litert and nnapi at 8 bits (unconfirmed)"},
    {"SM8550", "8 Gen 2", 73, 43, QNN "litert at 8 bits (unconfirmed)" NO_NNAPI},
    {"SM8650", "8 Gen 3", 75, 57, QNN "litert at 8 bits (compiled only)" NO_NNAPI},
    {"SM8750", "8 Elite", 79, 69, QNN "litert at 8 bits (compiled only)" NO_NNAPI},
    {"SM8850", "8 Elite Gen 5", 81, 87,
     QNN "litert at 8 bits (unconfirmed); no nnapi (unconfirmed)"},
};

bool jn_chip_name(const char *soc, char out[JN_CHIP_NAME_BYTES])
{
    char property[JN_PROPERTY_BYTES];
    if (!soc) {
        jn_system_property("ro.soc.model", property);
        soc = strcmp(property, "unknown") == 0 ? "" : property;
    }
    size_t n = 0;
    for (; soc[n] && n + 1 < JN_CHIP_NAME_BYTES; n++) {
        out[n] = (char)(soc[n] >= 'a' && soc[n] <= 'z' ? soc[n] - 'a' + 'A' : soc[n]);
    }
    out[n] = '\0';
    return n > 0;
}

const jn_chip *jn_chip_find(const char *name)
{
    for (size_t i = 0; i < JN_COUNT(chips); i++) {
        /* What follows the number, as in SM8750P or SM8650-AC, is a bin of the same design. */
        const size_t size = strlen(chips[i].soc);
        if (strncmp(name, chips[i].soc, size) == 0 && (name[size] < '0' || name[size] > '9')) {
            return &chips[i];
        }
    }
    return NULL;
}

void jn_chip_describe(const char *soc, char *out, size_t size, bool *is_known)
{
    char name[JN_CHIP_NAME_BYTES];
    const bool is_named = jn_chip_name(soc, name);
    const jn_chip *chip = jn_chip_find(name);
    *is_known = chip != NULL;
    if (chip) {
        snprintf(out, size, "Snapdragon %s (%s), Hexagon v%d: %s", chip->product, chip->soc,
                 chip->hexagon, chip->routes);
    } else if (is_named) {
        snprintf(out, size, "%s is not in junco's table of chips; each route is still tried", name);
    } else {
        snprintf(out, size, "the system names no chip");
    }
}
