/* A compiler plugin for LiteRT that is Qualcomm's, told that it runs on the chip in $CHIP. Off a
 * phone that plugin finds no chip, and LiteRT's C API cannot name one. With $REFUSED, it takes all
 * operations but those of that code.
 *
 * test_litert.py links this to the real plugin, in which LiteRT then finds the other functions. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef int step(void *plugin, const char *chip, void *input, void *output);

/* NOLINTNEXTLINE(misc-use-internal-linkage): LiteRT looks them up */
step LiteRtCompilerPluginPartition, LiteRtCompilerPluginCompile;

static void find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    if (!address) {
        abort();
    }
    memcpy(function, &address, sizeof address);
}

static int forward(const char *name, void *plugin, void *input, void *output)
{
    step *real = NULL;
    find(RTLD_NEXT, name, &real);
    return real(plugin, getenv("CHIP"), input, output);
}

static int take_all_but(long refused, void *subgraph, void *taken)
{
    int (*get_operation)(void *, size_t, void **) = NULL;
    int (*get_code)(void *, int *) = NULL;
    int (*take)(void *, void *, size_t) = NULL;
    void *litert = dlopen("libLiteRt.so", RTLD_NOW | RTLD_NOLOAD);
    find(litert, "LiteRtGetSubgraphOp", &get_operation);
    find(litert, "LiteRtGetOpCode", &get_code);
    find(litert, "LiteRtPushOp", &take);
    void *operation = NULL;
    int result = 0;
    for (size_t i = 0; result == 0 && get_operation(subgraph, i, &operation) == 0; i++) {
        int code = 0;
        result = get_code(operation, &code);
        result = result || code == refused ? result : take(taken, operation, 0);
    }
    return result;
}

int LiteRtCompilerPluginPartition(void *plugin, const char *chip, void *input, void *output)
{
    (void)chip;
    const char *refused = getenv("REFUSED");
    return refused ? take_all_but(strtol(refused, NULL, 10), input, output)
                   : forward(__func__, plugin, input, output);
}

int LiteRtCompilerPluginCompile(void *plugin, const char *chip, void *input, void *output)
{
    (void)chip;
    return forward(__func__, plugin, input, output);
}
