/* A fake of a chip maker's dispatch library, which LiteRT 2.3 loads to run compiled code.
 *
 * It cannot run that code. Output k is instead the input's values, repeated to fill it, times
 * k + 2, which shows that each buffer went where it should. JUNCO_FAKE_DISPATCH may be "absent" for
 * an NPU that does not start, "fails" for one whose runs fail, or "padded" for one that wants space
 * between rows. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, FAILURE = 3, HOST_MEMORY = 1, MAX_OUTPUTS = 4 };

typedef struct tensor_type {
    int32_t element;
    uint32_t rank;
    int32_t dimensions[8];
} tensor_type;

typedef struct invocation {
    void *input, *outputs[MAX_OUTPUTS];
    int n_outputs;
} invocation;

typedef void function(void);

static struct {
    int (*create_needs)(int, const int *, size_t, int, const uint32_t *, void **);
    int (*get_memory)(void *, void **);
    int (*get_size)(void *, size_t *);
} litert;

static bool is_set(const char *setting)
{
    const char *text = getenv("JUNCO_FAKE_DISPATCH");
    return text && strcmp(text, setting) == 0;
}

static bool find(void *library, const char *name, void *out)
{
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(out, &address, sizeof address);
    return address != NULL;
}

static int initialize(void)
{
    void *library = dlopen("libLiteRt.so", RTLD_NOW | RTLD_NOLOAD);
    return !is_set("absent") &&
                   find(library, "LiteRtCreateTensorBufferRequirements", &litert.create_needs) &&
                   find(library, "LiteRtGetTensorBufferHostMemory", &litert.get_memory) &&
                   find(library, "LiteRtGetTensorBufferPackedSize", &litert.get_size)
               ? OK
               : FAILURE;
}

static int agree(void)
{
    return OK;
}

static int get_name(const char **name)
{
    *name = "fake";
    return OK;
}

static int get_capabilities(int *capabilities)
{
    *capabilities = 1; /* the basic ones */
    return OK;
}

static int create_device(const void *runtime, void *options, void **device)
{
    (void)runtime, (void)options;
    *device = &litert;
    return OK;
}

static int get_needs(invocation *v, int index, const tensor_type *type, void **needs)
{
    (void)v, (void)index;
    const uint32_t n_rows = (uint32_t)type->dimensions[1];
    const uint32_t stride = (uint32_t)type->dimensions[2] + (is_set("padded") ? 16 : 0);
    return litert.create_needs(1, &(int){HOST_MEMORY}, sizeof(float) * n_rows * stride,
                               is_set("padded") ? 3 : 0, (uint32_t[]){n_rows * stride, stride, 1},
                               needs);
}

/* A buffer's handle is its address. */
static int register_buffer(void *device, void *buffer, void **handle)
{
    (void)device;
    *handle = buffer;
    return OK;
}

static int create_invocation(const void *runtime, void *device, int type, const void *code,
                             const char *name, int n_inputs, int n_outputs, invocation **out)
{
    (void)runtime, (void)device, (void)type;
    if (!code || strncmp(name, "qnn", 3) != 0 || n_inputs != 1 || n_outputs > MAX_OUTPUTS) {
        return FAILURE;
    }
    *out = calloc(1, sizeof **out);
    if (*out) {
        (*out)->n_outputs = n_outputs;
    }
    return *out ? OK : FAILURE;
}

static int destroy_invocation(invocation *v)
{
    free(v);
    return OK;
}

static int attach_input(invocation *v, int index, void *buffer)
{
    (void)index;
    v->input = buffer;
    return OK;
}

static int attach_output(invocation *v, int index, void *buffer)
{
    v->outputs[index] = buffer;
    return OK;
}

static float *values_of(void *buffer, size_t *count)
{
    void *values = NULL;
    if (litert.get_memory(buffer, &values) != OK || litert.get_size(buffer, count) != OK) {
        abort();
    }
    *count /= sizeof(float);
    return values;
}

static int invoke(const invocation *v)
{
    size_t n_inputs = 0;
    const float *x = values_of(v->input, &n_inputs);
    for (int k = 0; k < v->n_outputs; k++) {
        size_t n = 0;
        float *y = values_of(v->outputs[k], &n);
        for (size_t i = 0; i < n; i++) {
            y[i] = (float)(k + 2) * x[i % n_inputs];
        }
    }
    return is_set("fails") ? FAILURE : OK;
}

typedef struct api {
    uint16_t size, abi[3];
    int version[3];
    function *const *basic;
    const void *others[3];
} api;

/* NOLINTNEXTLINE(misc-use-internal-linkage): LiteRT looks it up */
__attribute__((visibility("default"))) int LiteRtDispatchGetApi(api *out);

int LiteRtDispatchGetApi(api *out)
{
    /* In the order of LiteRtDispatchInterface. Those for metrics and hooks may be missing. */
    static function *const basic[32] = {
        (function *)initialize,
        (function *)get_name,
        (function *)get_name,
        (function *)get_capabilities,
        (function *)create_device,
        (function *)agree, /* to destroying the device */
        (function *)get_needs,
        (function *)get_needs,
        (function *)register_buffer,
        (function *)agree, /* to unregistering */
        (function *)create_invocation,
        (function *)destroy_invocation,
        (function *)agree, /* to a schedule */
        (function *)attach_input,
        (function *)attach_output,
        (function *)agree, /* to detaching either */
        (function *)agree,
        (function *)invoke,
        [23] = (function *)agree, /* to the runtime's version */
        (function *)agree,        /* to a run's options */
    };
    *out = (api){sizeof *out, {1, 0, 0}, {0, 1, 0}, basic, {NULL}};
    return OK;
}
