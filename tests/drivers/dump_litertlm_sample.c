/* Writes a small .litertlm file with every kind of section to stdout, as a seed for the fuzzer. */
#include "support/litertlm_writer.h"

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    const jn_bytes file = litertlm_sample();
    const bool is_written = fwrite(file.items, 1, file.count, stdout) == file.count;
    free(file.items);
    return !is_written;
}
