#include "backends/npu/stamp.h"

#include "base/hash.h"
#include "platform/folder.h"

#include <string.h>

typedef struct stamp {
    const char *word;
    uint64_t sum; /* since files come in no order */
} stamp;

static void add_file(void *user, const jn_folder_entry *entry)
{
    stamp *s = user;
    if (!entry->is_folder && strstr(entry->name, s->word)) {
        uint64_t hash = jn_hash(JN_HASH_START, entry->name, strlen(entry->name));
        hash = jn_hash(hash, &entry->size_bytes, sizeof entry->size_bytes);
        s->sum += jn_hash(hash, &entry->modified_seconds, sizeof entry->modified_seconds);
    }
}

uint64_t jn_stamp_files(const char *const *folders, size_t n_folders, const char *word)
{
    stamp s = {word, 0};
    for (size_t i = 0; i < n_folders; i++) {
        jn_folder_list(folders[i], add_file, &s);
    }
    return s.sum;
}
