/* Writes the float32 logits of the MTP block's drafts to stdout.
 *
 *   dump_drafts MODEL N_PROMPT N_DRAFTS ID...
 *
 * The first N_PROMPT ids are a prompt. Before each of the rest is fed, the block makes N_DRAFTS
 * drafts, and the last one's logits are written. The ids that follow are tried in the same pass, so
 * the block gets the states of plain passes and of accepted drafts alike. */
#include "base/error.h"
#include "models/load.h"
#include "runtime/sequence_state.h"

#include <stdio.h>
#include <stdlib.h>

enum { ARG_MODEL = 1, ARG_N_PROMPT, ARG_N_DRAFTS, ARG_IDS };
enum { MAX_IDS = 2048 };

typedef struct job {
    jn_gguf *gguf;
    jn_model *model;
    jn_runtime *runtime;
    jn_sequence *sequence;
    junco_token ids[MAX_IDS];
    size_t n_ids, n_prompt, n_drafts;
} job;

static junco_status run(job *j, const char *path, junco_error *error)
{
    const jn_sequence_options options = {j->n_ids, 100, JUNCO_KV_F32};
    JN_TRY(jn_gguf_open_path(&j->gguf, path, error));
    JN_TRY(jn_model_load(&j->model, j->gguf, error));
    JN_TRY(jn_runtime_create(&j->runtime, 2, NULL, error));
    JN_TRY(jn_sequence_create(&j->sequence, j->runtime, j->model, &options, error));
    if (!jn_sequence_start_mtp(j->sequence)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED, "the model has no MTP block");
    }
    const jn_feed prompt = {.tokens = j->ids, .n_tokens = j->n_prompt, .n_logits = 1};
    JN_TRY(jn_sequence_feed(j->sequence, &prompt, error));
    for (size_t i = j->n_prompt; i < j->n_ids; i++) {
        junco_token drafts[JUNCO_MAX_DRAFT_TOKENS];
        if (jn_sequence_predict(j->sequence, j->ids[i], SIZE_MAX, drafts, j->n_drafts).n_drafts !=
            j->n_drafts) {
            return jn_fail(error, JUNCO_ERR_LIMIT, "the block made too few drafts");
        }
        fwrite(jn_mtp_logits(j->sequence->mtp), sizeof(float), j->model->info.n_vocab, stdout);
        const jn_feed feed = {.tokens = j->ids + i,
                              .n_tokens = 1,
                              .n_logits = 1,
                              .drafts = j->ids + i + 1,
                              .n_drafts = jn_min(i % 3, j->n_ids - i - 1)};
        JN_TRY(jn_sequence_feed(j->sequence, &feed, error));
    }
    return fflush(stdout) == 0 ? JUNCO_OK : jn_fail(error, JUNCO_ERR_IO, "cannot write the logits");
}

int main(int argc, char **argv)
{
    static job j;
    if (argc > ARG_IDS) {
        j.n_ids = (size_t)(argc - ARG_IDS);
        j.n_prompt = strtoul(argv[ARG_N_PROMPT], NULL, 10);
        j.n_drafts = strtoul(argv[ARG_N_DRAFTS], NULL, 10);
    }
    if (j.n_prompt >= j.n_ids || j.n_ids > MAX_IDS || j.n_drafts > JUNCO_MAX_DRAFT_TOKENS) {
        fputs("usage: dump_drafts MODEL N_PROMPT N_DRAFTS ID...\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < j.n_ids; i++) {
        j.ids[i] = (junco_token)strtoul(argv[ARG_IDS + i], NULL, 10);
    }
    junco_error error;
    const junco_status status = run(&j, argv[ARG_MODEL], &error);
    if (status != JUNCO_OK) {
        fprintf(stderr, "dump_drafts: %s\n", error.message);
    }
    jn_sequence_destroy(j.sequence);
    jn_runtime_destroy(j.runtime);
    jn_model_destroy(j.model);
    jn_gguf_close(j.gguf);
    return status != JUNCO_OK;
}
