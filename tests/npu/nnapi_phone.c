/* The fake NNAPI's settings, devices, compilations and executions. */
#include "base/hash.h"
#include "npu/nnapi_parts.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { CPU = 2, GPU = 3, ACCELERATOR = 4, TOKEN_BYTES = 32 };

struct ANeuralNetworksDevice {
    const char *name;
    int32_t type;
    bool has_floats;
};

struct ANeuralNetworksCompilation {
    model *model;
    int32_t preference;
    char cache_path[1200]; /* empty for none */
    bool is_finished, is_usable;
    atomic_int n_users;
};

struct ANeuralNetworksExecution {
    compilation *compilation;
    float *values[MAX_OPERANDS];
    memory *memories[MAX_OPERANDS];
    bool has_started;
};

static device devices[] = {{"fake-dsp", ACCELERATOR, false},
                           {"fake-npu", ACCELERATOR, true},
                           {"fake-cpu", CPU, true},
                           {"fake-gpu", GPU, true},
                           {"nnapi-reference", CPU, true}};
enum { N_DEVICES = sizeof devices / sizeof *devices };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static fake_nnapi_record record;

static const char *settings(void)
{
    const char *text = getenv("JUNCO_FAKE_NNAPI");
    return text ? text : "";
}

/* What follows `name` in the settings, or NULL. */
static const char *setting(const char *name)
{
    const char *at = strstr(settings(), name);
    return at ? at + strlen(name) : NULL;
}

static void lock_record(void)
{
    static char seen[256];
    pthread_mutex_lock(&mutex);
    if (strncmp(seen, settings(), sizeof seen - 1) != 0) {
        snprintf(seen, sizeof seen, "%s", settings());
        record = (fake_nnapi_record){.n_live_objects = record.n_live_objects};
    }
}

static unsigned count(unsigned *counter, int change)
{
    lock_record();
    const unsigned n = *counter += (unsigned)change;
    pthread_mutex_unlock(&mutex);
    return n;
}

fake_nnapi_record fake_nnapi_read_record(void)
{
    lock_record();
    const fake_nnapi_record copy = record;
    pthread_mutex_unlock(&mutex);
    return copy;
}

void complain(const char *rule)
{
    fprintf(stderr, "fake NNAPI: %s\n", rule);
}

void *object_create(size_t size)
{
    void *object = calloc(1, size);
    require(object != NULL, "it has run out of memory");
    count(&record.n_live_objects, 1);
    return object;
}

void object_free(void *object)
{
    count(&record.n_live_objects, -1);
    free(object);
}

static uint32_t first_device(void)
{
    return setting("reference-only") ? N_DEVICES - 1 : setting("no-npu") ? 2 : 0;
}

int ANeuralNetworks_getDeviceCount(uint32_t *n)
{
    CHECK(n, UNEXPECTED_NULL, "there is no place for the count");
    *n = N_DEVICES - first_device();
    return NO_ERROR;
}

int ANeuralNetworks_getDevice(uint32_t index, device **out)
{
    CHECK(out, UNEXPECTED_NULL, "there is no place for the device");
    CHECK(index < N_DEVICES - first_device(), BAD_DATA, "there is no such device");
    *out = &devices[first_device() + index];
    return NO_ERROR;
}

int ANeuralNetworksDevice_getName(const device *d, const char **name)
{
    CHECK(d && name, UNEXPECTED_NULL, "a device and its name may not be NULL");
    *name = d->name;
    return NO_ERROR;
}

int ANeuralNetworksDevice_getType(const device *d, int32_t *type)
{
    CHECK(d && type, UNEXPECTED_NULL, "a device and its type may not be NULL");
    *type = d->type;
    return NO_ERROR;
}

int ANeuralNetworksDevice_getVersion(const device *d, const char **version)
{
    CHECK(d && version, UNEXPECTED_NULL, "a device and its version may not be NULL");
    *version = "1.3-fake";
    return NO_ERROR;
}

static bool supports(const device *d, const model *m, const operation *op)
{
    static const char *const lacks[] = {[ADD] = "lacks=ADD",
                                        [DEQUANTIZE] = "lacks=DEQUANTIZE",
                                        [FULLY_CONNECTED] = "lacks=FULLY_CONNECTED",
                                        [LOGISTIC] = "lacks=LOGISTIC",
                                        [MUL] = "lacks=MUL"};
    return d->type != ACCELERATOR ||
           (d->has_floats && !setting(lacks[op->code]) && (m->is_relaxed || !setting("fp16-only")));
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(const model *m,
                                                          const device *const *chosen,
                                                          uint32_t n_chosen, bool *supported)
{
    CHECK(m && chosen && supported, UNEXPECTED_NULL, "a query's arguments may not be NULL");
    CHECK(n_chosen > 0, BAD_DATA, "a query needs a device");
    CHECK(m->is_finished, BAD_STATE, "only a finished model can be queried");
    require(n_chosen == 1, "the fake shares no model among devices");
    CHECK(chosen[0], UNEXPECTED_NULL, "a device may not be NULL");
    for (uint32_t i = 0; i < m->n_operations; i++) {
        supported[i] = supports(chosen[0], m, &m->operations[i]);
    }
    return NO_ERROR;
}

int ANeuralNetworksCompilation_createForDevices(model *m, const device *const *chosen,
                                                uint32_t n_chosen, compilation **out)
{
    bool supported[MAX_OPERATIONS] = {0};
    CHECK(out, UNEXPECTED_NULL, "there is no place for the compilation");
    *out = NULL;
    const int result =
        ANeuralNetworksModel_getSupportedOperationsForDevices(m, chosen, n_chosen, supported);
    CHECK(result == NO_ERROR, result, "so it cannot be compiled");
    require(chosen[0]->type == ACCELERATOR, "that device is no accelerator");
    for (uint32_t i = 0; i < m->n_operations; i++) {
        CHECK(supported[i], BAD_DATA, "the device must support every operation");
    }
    *out = object_create(sizeof **out);
    (*out)->model = m;
    (*out)->preference = 1;
    m->n_users++;
    return NO_ERROR;
}

#define CHECK_OPEN(c, argument)                                                                    \
    CHECK((c) && (argument), UNEXPECTED_NULL, "a compilation and its arguments may not be NULL");  \
    CHECK(!(c)->is_finished, BAD_STATE, "a finished compilation cannot be changed")

int ANeuralNetworksCompilation_setPreference(compilation *c, int32_t preference)
{
    CHECK_OPEN(c, true);
    CHECK(preference >= 0 && preference <= 2, BAD_DATA, "there is no such preference");
    c->preference = preference;
    return NO_ERROR;
}

int ANeuralNetworksCompilation_setCaching(compilation *c, const char *folder, const uint8_t *token)
{
    CHECK_OPEN(c, folder && token);
    snprintf(c->cache_path, sizeof c->cache_path, "%s/%016llX10", folder,
             (unsigned long long)jn_hash(JN_HASH_START, token, TOKEN_BYTES));
    return NO_ERROR;
}

/* Of a model's shapes, operations, scales and the start of each constant. */
static uint64_t summary(const model *m)
{
    uint64_t hash = jn_hash(m->is_relaxed, m->operations, m->n_operations * sizeof(operation));
    for (const operand *o = m->operands; o < m->operands + m->n_operands; o++) {
        const size_t size = operand_bytes(o);
        hash = jn_hash(hash, &size, sizeof size);
        hash = jn_hash(hash, o->value, o->value ? (size < 4096 ? size : 4096) : 0);
        hash = jn_hash(hash, o->scales, o->scales ? o->n_rows * sizeof(float) : 0);
    }
    return hash;
}

/* A cache file holds a summary and its complement. A damaged one is a miss. */
static bool is_cached(const char *path, uint64_t hash)
{
    uint64_t found[2] = {0};
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return false;
    }
    const bool is_whole = fread(found, sizeof found, 1, file) == 1 && found[0] == ~found[1];
    (void)fclose(file);
    require(!is_whole || found[0] == hash, "two different models have one cache token");
    return is_whole;
}

int ANeuralNetworksCompilation_finish(compilation *c)
{
    CHECK_OPEN(c, true);
    c->is_finished = true;
    const uint64_t hash = summary(c->model);
    const bool was_cached = is_cached(c->cache_path, hash);
    if (!was_cached && setting("cached-only")) {
        return OP_FAILED;
    }
    FILE *file = was_cached ? NULL : fopen(c->cache_path, "wbe");
    if (file) {
        fwrite((uint64_t[]){hash, ~hash}, sizeof hash, 2, file);
        (void)fclose(file);
    }
    lock_record();
    record.n_from_cache += was_cached;
    record.n_compiled += !was_cached;
    record.preference = c->preference;
    record.is_relaxed = c->model->is_relaxed;
    pthread_mutex_unlock(&mutex);
    c->is_usable = true;
    return NO_ERROR;
}

void ANeuralNetworksCompilation_free(compilation *c)
{
    if (c) {
        require(c->n_users == 0, "a compilation must outlive its executions");
        c->model->n_users--;
        object_free(c);
    }
}

int ANeuralNetworksExecution_create(compilation *c, execution **out)
{
    CHECK(c && out, UNEXPECTED_NULL, "an execution needs a compilation");
    *out = NULL;
    CHECK(c->is_usable, BAD_STATE, "the compilation must have finished well");
    *out = object_create(sizeof **out);
    (*out)->compilation = c;
    c->n_users++;
    return NO_ERROR;
}

static int attach(execution *e, bool is_output, uint32_t number, const operand_type *type,
                  memory *from, size_t offset, size_t length)
{
    CHECK(e && from, UNEXPECTED_NULL, "an execution and its memory may not be NULL");
    CHECK(!e->has_started, BAD_STATE, "a started execution cannot be changed");
    require(!type, "the fake has no unspecified dimensions");
    const model *m = e->compilation->model;
    CHECK(number < (is_output ? m->n_outputs : m->n_inputs), BAD_DATA, "there is no such index");
    const uint32_t index = (is_output ? m->outputs : m->inputs)[number];
    CHECK(!e->memories[index], BAD_STATE, "an input or output is set once");
    CHECK(length == operand_bytes(&m->operands[index]), BAD_DATA, "a length must be the raw size");
    CHECK(offset + length <= from->size, BAD_DATA, "a tensor must lie within its memory");
    require(offset % 4 == 0 && (from->is_writable || !is_output), "that memory cannot be used");
    for (uint32_t i = 0; i < m->n_operands; i++) {
        const size_t start = e->memories[i] == from ? (size_t)((uint8_t *)e->values[i] - from->data)
                                                    : offset + length;
        require(start >= offset + length || start + operand_bytes(&m->operands[i]) <= offset,
                "inputs and outputs overlap");
    }
    e->values[index] = (float *)(from->data + offset);
    e->memories[index] = from;
    from->n_users++;
    return NO_ERROR;
}

int ANeuralNetworksExecution_setInputFromMemory(execution *e, int32_t index,
                                                const operand_type *type, const memory *from,
                                                size_t offset, size_t length)
{
    return attach(e, false, (uint32_t)index, type, (memory *)from, offset, length);
}

int ANeuralNetworksExecution_setOutputFromMemory(execution *e, int32_t index,
                                                 const operand_type *type, const memory *from,
                                                 size_t offset, size_t length)
{
    return attach(e, true, (uint32_t)index, type, (memory *)from, offset, length);
}

int ANeuralNetworksExecution_compute(execution *e)
{
    CHECK(e, UNEXPECTED_NULL, "an execution may not be NULL");
    CHECK(!e->has_started, BAD_STATE, "an execution runs once");
    const model *m = e->compilation->model;
    for (uint32_t i = 0; i < m->n_operands; i++) {
        CHECK(e->memories[i] || (m->operands[i].role != INPUT && !m->operands[i].is_output),
              BAD_DATA, "every input and output must be set");
    }
    e->has_started = true;
    const char *failing = setting("fails=");
    const bool fails = count(&record.n_executions, 1) == (failing ? strtoul(failing, NULL, 10) : 0);
    count(&record.n_saturated, model_evaluate(m, e->values));
    for (uint32_t i = 0; i < m->n_outputs && (fails || setting("wrong")); i++) {
        float *values = e->values[m->outputs[i]];
        for (size_t k = 0; k < operand_bytes(&m->operands[m->outputs[i]]) / sizeof(float); k++) {
            values[k] = fails ? 1e30f : values[k] * 1.5f;
        }
    }
    return fails ? OP_FAILED : NO_ERROR;
}

void ANeuralNetworksExecution_free(execution *e)
{
    if (!e) {
        return;
    }
    for (size_t i = 0; i < MAX_OPERANDS; i++) {
        if (e->memories[i]) {
            e->memories[i]->n_users--;
        }
    }
    e->compilation->n_users--;
    object_free(e);
}
