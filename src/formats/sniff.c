#include "formats/sniff.h"

#include "base/array.h"

static const char old_ggml[] =
    "in the old GGML format that came before GGUF; download a GGUF file of the model";
static const char archive[] = "a compressed archive, not a model; unpack it first";

static const struct {
    const char *signature;
    const char *description;
} signatures[] = {
    {"lmgg", old_ggml},
    {"fmgg", old_ggml},
    {"tjgg", old_ggml},
    {"algg", old_ggml},
    {"version https://git-lfs",
     "a Git LFS pointer, not the model itself; run 'git lfs pull' or download the file directly"},
    {"PK\x03\x04", "a zip archive (perhaps a PyTorch checkpoint or an APK), not a GGUF model; "
                   "unpack it, or download a GGUF file of the model"},
    {"\x1F\x8B", archive},
    {"\x28\xB5\x2F\xFD", archive},
    {"\xFD\x37zXZ", archive},
    {"LITERTLM", "a .litertlm model, where a GGUF file is needed; name the .gguf file"},
};

static bool starts_with(jn_str bytes, const char *prefix)
{
    const size_t size = strlen(prefix);
    return bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}

/* The first byte after any byte-order mark and white space, or 0. */
static char first_visible(jn_str bytes)
{
    for (size_t at = starts_with(bytes, "\xEF\xBB\xBF") ? 3 : 0; at < bytes.size && at < 1024;
         at++) {
        const char c = bytes.data[at];
        if (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
            return c;
        }
    }
    return '\0';
}

static bool is_short_text(jn_str bytes)
{
    bool is_text = bytes.size <= 1024;
    for (size_t at = 0; is_text && at < bytes.size; at++) {
        const char c = bytes.data[at];
        is_text = (c >= ' ' && c <= '~') || c == '\t' || c == '\r' || c == '\n';
    }
    return is_text;
}

const char *jn_sniff_describe(jn_str bytes)
{
    static const char zeros[16] = {0};
    if (bytes.size == 0) {
        return "empty; download the model again";
    }
    /* A 64-bit length, then JSON. This goes first, since a length can look like anything. */
    if (bytes.size > 9 && memcmp(bytes.data + 4, "\0\0\0\0{", 5) == 0) {
        return "a safetensors file, not a GGUF model; download a GGUF file of the model, or "
               "convert this one";
    }
    for (size_t i = 0; i < JN_COUNT(signatures); i++) {
        if (starts_with(bytes, signatures[i].signature)) {
            return signatures[i].description;
        }
    }
    if (first_visible(bytes) == '<') {
        return "an HTML or XML page, not a model; download the file itself (on Hugging Face, "
               "the link with /resolve/ in place of /blob/)";
    }
    if (first_visible(bytes) == '{') {
        return "JSON text, not a model; name the .gguf or .litertlm file, or download it again";
    }
    if (bytes.size >= sizeof zeros && memcmp(bytes.data, zeros, sizeof zeros) == 0) {
        return "blank at its start, like an unfinished download; download it again";
    }
    if (is_short_text(bytes)) {
        return "a short text, perhaps a server's complaint, not a model; read it, and download the "
               "model again";
    }
    return "not a GGUF or .litertlm model: it starts with neither 'GGUF' nor 'LITERTLM'; name such "
           "a file";
}
