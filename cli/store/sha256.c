/* Files' hashes, by libcrypto. */
#include "store/store.h"

#include <ctype.h>

bool parse_digest(digest *out, const char *hex, size_t size)
{
    digest parsed = {0};
    if (size != sizeof parsed.hex - 1) {
        return false;
    }
    for (size_t i = 0; i < size; i++) {
        if (!isxdigit((unsigned char)hex[i])) {
            return false;
        }
        parsed.hex[i] = (char)tolower((unsigned char)hex[i]);
    }
    *out = parsed;
    return true;
}

#ifdef HAVE_LIBCRYPTO

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

static struct {
    bool is_loaded;
    __typeof__(&EVP_MD_CTX_new) create;
    __typeof__(&EVP_MD_CTX_free) destroy;
    __typeof__(&EVP_sha256) sha256;
    __typeof__(&EVP_DigestInit_ex) start;
    __typeof__(&EVP_DigestUpdate) add;
    __typeof__(&EVP_DigestFinal_ex) finish;
} crypto;

const char *load_libcrypto(void)
{
    static const char *const files[] = {"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.so"};
    const symbol symbols[] = {
        {"EVP_MD_CTX_new", &crypto.create}, {"EVP_MD_CTX_free", &crypto.destroy},
        {"EVP_sha256", &crypto.sha256},     {"EVP_DigestInit_ex", &crypto.start},
        {"EVP_DigestUpdate", &crypto.add},  {"EVP_DigestFinal_ex", &crypto.finish},
    };
    for (size_t i = 0; !crypto.is_loaded && i < sizeof files / sizeof *files; i++) {
        crypto.is_loaded = bind_library(files[i], symbols, sizeof symbols / sizeof *symbols);
    }
    return crypto.is_loaded ? NULL
                            : "checking a file needs libcrypto, which cannot be loaded; install it "
                              "(Debian: libssl3)";
}

static bool hash_stream(int fd, progress *shown, unsigned char sum[32])
{
    unsigned char buffer[1 << 17];
    EVP_MD_CTX *state = crypto.create();
    bool ok = state && crypto.start(state, crypto.sha256(), NULL);
    uint64_t done = 0;
    ssize_t n = 0;
    while (ok && (n = read(fd, buffer, sizeof buffer)) > 0) {
        ok = crypto.add(state, buffer, (size_t)n);
        done += (uint64_t)n;
        show_progress(shown, done);
    }
    const int cause = errno;
    ok = ok && crypto.finish(state, sum, NULL);
    crypto.destroy(state);
    end_progress(shown);
    if (n < 0) {
        return complain("cannot read %s: %s; check the storage", shown->title, strerror(cause));
    }
    return ok || complain("libcrypto refuses to compute SHA-256; check OpenSSL's configuration");
}

bool hash_file(const char *path, const char *title, digest *out)
{
    const char *lack = load_libcrypto();
    if (lack) {
        return complain("%s", lack);
    }
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return complain("cannot open %s: %s", path, strerror(errno));
    }
    unsigned char sum[32];
    progress shown = start_progress("checking", title, 0, size_of_file(path));
    const bool ok = hash_stream(fd, &shown, sum);
    close(fd);
    for (size_t i = 0; ok && i < sizeof sum; i++) {
        snprintf(out->hex + 2 * i, 3, "%02x", sum[i]);
    }
    return ok;
}

#else

const char *load_libcrypto(void)
{
    return "checking a file needs libcrypto, and this junco was built without it; install its "
           "headers (Debian: libssl-dev) and build again";
}

bool hash_file(const char *path, const char *title, digest *out)
{
    (void)path, (void)title, (void)out;
    return complain("%s", load_libcrypto());
}

#endif
