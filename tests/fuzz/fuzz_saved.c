/* A saved conversation, through to a reply. The input is what lies between the file's first eight
 * bytes and its checksum, which is made to fit. It is given to both families. */
#include "fuzz/target.h"

#include "base/digest.h"
#include "base/sizes.h"
#include "chat/saved.h"
#include "fuzz/memory_file.h"
#include "support/tiny_model.h"

static junco_engine *open_engine(const char *family, gguf_writer files[2])
{
    junco_engine *engine = NULL;
    tiny_model_write(&files[0], (tiny_options){.architecture = family, .is_small = true});
    tiny_model_write(&files[1], (tiny_options){.architecture = "mmproj", .is_small = true});
    gguf_writer_finish(&files[1]);
    if (tiny_engine_open(&engine, &files[0], NULL) != JUNCO_OK) {
        abort();
    }
    (void)junco_engine_attach_mmproj_memory(engine, files[1].file.items, files[1].file.count, NULL);
    return engine;
}

static memory_file write_sealed(const uint8_t *data, size_t size)
{
    uint64_t digest[4] = {0};
    jn_bytes file = {0};
    bool ok = jn_bytes_append(&file, JN_SAVED_KIND.magic, JN_MAGIC_BYTES) &&
              jn_bytes_append(&file, (const char *)data, size);
    for (size_t at = 0; ok && at < file.count; at += JN_SEALED_BLOCK_BYTES) {
        jn_digest(digest, file.items + at, jn_min(file.count - at, JN_SEALED_BLOCK_BYTES));
    }
    ok = ok && jn_bytes_append(&file, (const char *)digest, sizeof digest);
    if (!ok) {
        abort();
    }
    const memory_file sealed = memory_file_of(file.items, file.count);
    free(file.items);
    return sealed;
}

static void carry_on(junco_conversation *conversation)
{
    junco_reply_options options;
    junco_reply_options_init(&options, sizeof options);
    options.max_tokens = 2;
    options.seed = 1;
    junco_reply *reply = NULL;
    const junco_event *event = NULL;
    junco_status status = junco_conversation_send_text(&reply, conversation, "a", &options, NULL);
    while (status == JUNCO_OK && (!event || event->kind != JUNCO_EVENT_END)) {
        status = junco_reply_next(reply, &event, NULL);
    }
    junco_reply_close(reply);
}

static void restore(junco_engine *engine, const char *path)
{
    junco_conversation_options options;
    junco_conversation_options_init(&options, sizeof options);
    options.context_tokens = 256;
    options.flags = JUNCO_CONVERSATION_DROP_OLDEST;
    junco_conversation *conversation = NULL;
    junco_conversation *fork = NULL;
    if (junco_conversation_create(&conversation, engine, &options, NULL) == JUNCO_OK &&
        junco_conversation_restore(conversation, path, NULL, 0, NULL) == JUNCO_OK &&
        junco_conversation_fork(&fork, conversation, NULL) == JUNCO_OK) {
        carry_on(fork);
    }
    junco_conversation_close(fork);
    junco_conversation_close(conversation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static gguf_writer files[2][2];
    static junco_engine *engines[2];
    const memory_file sealed = write_sealed(data, size);
    for (size_t i = 0; i < 2; i++) {
        engines[i] = engines[i] ? engines[i] : open_engine(i ? "gemma4" : "qwen35", files[i]);
        restore(engines[i], sealed.path);
    }
    (void)close(sealed.fd);
    return 0;
}
