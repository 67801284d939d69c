/* A media file, through every parser that is the command's own and not a library's. */
#include "fuzz/target.h"

#include "decode/formats.h"

#include <stdlib.h>

static bool check_piece(const clip *from, const float *samples, size_t n_frames)
{
    (void)samples;
    if (n_frames == 0 || n_frames * from->n_channels > PIECE_SAMPLES) {
        abort();
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const unsigned orientation = exif_orientation(data, size);
    if (orientation < 1 || orientation > 8 || outline_jpeg(data, size).orientation > 8) {
        abort();
    }
    source in = {.name = "the input", .data = (uint8_t *)data, .size = size, .has_ended = true};
    file_format format = UNREADABLE;
    size_t start = 0;
    wav_header wav;
    if (!identify(&in, AUDIO, &format, &start)) {
        return 0;
    }
    if (format == OGG) {
        (void)check_ogg_pages(&in, start);
    } else if (format == WAV && read_wav_header(&in, start, &wav) && wav.is_plain) {
        (void)decode_plain_wav(&in, &wav, &(clip){.take = check_piece});
    }
    return 0;
}
