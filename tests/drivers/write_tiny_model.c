/* write_tiny_model ARCHITECTURE small|quantised|tools|mtp|small-mtp PATH [TEMPLATE] */
#include "support/tiny_model.h"

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5) {
        return 2;
    }
    gguf_writer writer = {0};
    tiny_model_write(&writer, (tiny_options){.architecture = argv[1],
                                             .is_small = strstr(argv[2], "small") != NULL,
                                             .has_tools = strcmp(argv[2], "tools") == 0,
                                             .has_mtp = strstr(argv[2], "mtp") != NULL,
                                             .chat_template = argv[4]});
    gguf_writer_save(&writer, argv[3]);
    gguf_writer_free(&writer);
    return 0;
}
