/* decode_media image|audio FILE writes what the command decodes to stdout: a line of "HEIGHT WIDTH
 * CHANNELS" and the pixels, or a line of "RATE CHANNELS" and the samples as float32. */
#include "decode/decode.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool write_samples(const clip *from, const float *samples, size_t n_frames)
{
    if (from->n_frames == 0) {
        printf("%" PRIu32 " %zu\n", from->sample_rate, from->n_channels);
    }
    return fwrite(samples, from->n_channels * sizeof *samples, n_frames, stdout) == n_frames;
}

static bool write_pixels(source *in)
{
    picture p;
    const bool ok = decode_image(in, &p);
    if (ok) {
        printf("%zu %zu %zu\n", p.height, p.width, p.n_channels);
        fwrite(p.pixels, p.n_channels, p.height * p.width, stdout);
    }
    free(p.pixels);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        return EXIT_USAGE;
    }
    source in;
    const bool ok =
        open_source(&in, argv[2], MAX_MEDIA_FILE_BYTES) &&
        (strcmp(argv[1], "image") == 0 ? write_pixels(&in)
                                       : decode_audio(&in, &(clip){.take = write_samples}));
    close_source(&in);
    return !ok;
}
