/* dump_tensor MODEL NAME writes a tensor's values to stdout as float32. */
#include "formats/blocks.h"
#include "formats/gguf.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    jn_gguf *gguf = NULL;
    const jn_gguf_tensor *tensor = argc == 3 && jn_gguf_open_path(&gguf, argv[1], NULL) == JUNCO_OK
                                       ? jn_gguf_find_tensor(gguf, argv[2])
                                       : NULL;
    const jn_type_info *info = tensor ? jn_type_find(tensor->type) : NULL;
    for (size_t at = 0; info && at < tensor->size_bytes; at += info->block_bytes) {
        float values[256];
        jn_dequantize(values, (jn_type)tensor->type, tensor->data + at, info->block_values);
        fwrite(values, sizeof *values, info->block_values, stdout);
    }
    jn_gguf_close(gguf);
    return !info;
}
