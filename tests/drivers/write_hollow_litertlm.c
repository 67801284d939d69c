/* write_hollow_litertlm PATH: a sound .litertlm file, whose graph has nothing to run. */
#include "support/litertlm_writer.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    FILE *out = argc == 2 ? fopen(argv[1], "wb") : NULL;
    if (!out) {
        return 2;
    }
    const made_section sections[] = {
        {JN_HOLDS_SETTINGS, .contents = jn_str_from("\x28\x40")}, /* a context of 64 */
        {JN_HOLDS_SENTENCEPIECE, .contents = jn_str_from("pieces")},
        {JN_HOLDS_TFLITE, .role = "tf_lite_prefill_decode"},
    };
    const jn_bytes file = litertlm_write(sections, JN_COUNT(sections));
    const bool is_written = fwrite(file.items, 1, file.count, out) == file.count;
    free(file.items);
    return fclose(out) != 0 || !is_written;
}
