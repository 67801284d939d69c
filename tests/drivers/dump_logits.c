/* Writes a model's float32 logits at every position to stdout, and the kernel tier to stderr.
 *
 *   dump_logits MODEL f16|f32|q8 THREADS CHUNK N_PROMPT ID...
 *
 * The first N_PROMPT ids are fed at once, as a prompt is, and the rest one by one. */
#include "base/error.h"
#include "models/load.h"
#include "runtime/sequence.h"

#include <stdio.h>
#include <stdlib.h>

enum { ARG_MODEL = 1, ARG_KV, ARG_THREADS, ARG_CHUNK, ARG_N_PROMPT, ARG_IDS };

typedef struct job {
    jn_gguf *gguf;
    jn_model *model;
    jn_runtime *runtime;
    jn_sequence *sequence;
    junco_token *ids;
} job;

static size_t number(const char *text)
{
    return strtoul(text, NULL, 10);
}

static void write_logits(void *model, size_t index, const float *logits)
{
    (void)index;
    fwrite(logits, sizeof *logits, jn_model_describe(model)->n_vocab, stdout);
}

static junco_status run(job *j, char **argv, size_t n_ids, junco_error *error)
{
    const jn_sequence_options options = {
        .max_tokens = n_ids,
        .chunk_tokens = number(argv[ARG_CHUNK]),
        .kv_type = strcmp(argv[ARG_KV], "f32") == 0  ? JUNCO_KV_F32
                   : strcmp(argv[ARG_KV], "q8") == 0 ? JUNCO_KV_Q8
                                                     : JUNCO_KV_F16,
    };
    JN_TRY(jn_gguf_open_path(&j->gguf, argv[ARG_MODEL], error));
    JN_TRY(jn_model_load(&j->model, j->gguf, error));
    JN_TRY(jn_runtime_create(&j->runtime, number(argv[ARG_THREADS]), NULL, error));
    JN_TRY(jn_sequence_create(&j->sequence, j->runtime, j->model, &options, error));
    fprintf(stderr, "tier=%s\n", jn_runtime_tier(j->runtime));

    j->ids = calloc(n_ids, sizeof *j->ids);
    if (!j->ids) {
        return jn_fail_memory(error, "the ids");
    }
    for (size_t i = 0; i < n_ids; i++) {
        j->ids[i] = (junco_token)number(argv[ARG_IDS + i]);
    }
    const size_t n_prompt = number(argv[ARG_N_PROMPT]);
    for (size_t done = 0; done < n_ids;) {
        const size_t n_tokens = done < n_prompt ? n_prompt : 1;
        const jn_feed feed = {.tokens = j->ids + done,
                              .n_tokens = n_tokens,
                              .n_logits = n_tokens,
                              .on_logits = write_logits,
                              .user = j->model};
        JN_TRY(jn_sequence_feed(j->sequence, &feed, error));
        done += n_tokens;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return jn_fail(error, JUNCO_ERR_IO, "cannot write the logits");
    }
    return JUNCO_OK;
}

int main(int argc, char **argv)
{
    if (argc <= ARG_IDS || number(argv[ARG_N_PROMPT]) > (size_t)(argc - ARG_IDS)) {
        fputs("usage: dump_logits MODEL f16|f32|q8 THREADS CHUNK N_PROMPT ID...\n", stderr);
        return 2;
    }
    job j = {0};
    junco_error error;
    const junco_status status = run(&j, argv, (size_t)(argc - ARG_IDS), &error);
    if (status != JUNCO_OK) {
        fprintf(stderr, "dump_logits: %s\n", error.message);
    }
    free(j.ids);
    jn_sequence_destroy(j.sequence);
    jn_runtime_destroy(j.runtime);
    jn_model_destroy(j.model);
    jn_gguf_close(j.gguf);
    return status != JUNCO_OK;
}
