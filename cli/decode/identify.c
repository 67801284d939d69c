/* Tells a file's format from its first bytes. */
#include "decode/formats.h"

enum { SIGNATURE_BYTES = 16, ID3_HEADER_BYTES = 10 };

typedef struct signature {
    const char *pattern; /* ? stands for any byte */
    const char *description;
    unsigned kinds; /* a bit for each media_kind that the format holds */
    file_format format;
} signature;

enum { PICTURES = 1 << IMAGE, SOUND = 1 << AUDIO };

/* The first match counts. */
static const signature SIGNATURES[] = {
    {"\xFF\xD8\xFF", "a JPEG image", PICTURES, JPEG},
    {"\x89PNG", "a PNG image", PICTURES, PNG},
    {"RIFF????WAVE", "WAV audio", SOUND, WAV},
    {"fLaC", "FLAC audio", SOUND, FLAC},
    {"OggS", "Ogg audio", SOUND, OGG},
    {"RIFF????WEBP", "a WebP image", PICTURES, UNREADABLE},
    {"GIF8", "a GIF image", PICTURES, UNREADABLE},
    {"II*", "a TIFF or raw camera image", PICTURES, UNREADABLE},
    {"MM?*", "a TIFF or raw camera image", PICTURES, UNREADABLE},
    {"\xFF\x0A", "a JPEG XL image", PICTURES, UNREADABLE},
    {"????JXL ", "a JPEG XL image", PICTURES, UNREADABLE},
    {"????jP  ", "a JPEG 2000 image", PICTURES, UNREADABLE},
    {"????ftypavi", "an AVIF image", PICTURES, UNREADABLE},
    {"????ftyphe", "a HEIC image", PICTURES, UNREADABLE},
    {"????ftypm?f1", "a HEIC image", PICTURES, UNREADABLE},
    {"????ftypM4A", "M4A audio", SOUND, UNREADABLE},
    {"????ftyp", "an MP4 or QuickTime file", PICTURES | SOUND, UNREADABLE},
    {"\x1A\x45\xDF\xA3", "a WebM or Matroska file", PICTURES | SOUND, UNREADABLE},
    {"\xFF\xF1", "AAC audio", SOUND, UNREADABLE},
    {"\xFF\xF9", "AAC audio", SOUND, UNREADABLE},
    {"#!AMR", "AMR audio", SOUND, UNREADABLE},
    {"FORM????AIF", "AIFF audio", SOUND, UNREADABLE},
    {"caff", "CAF audio", SOUND, UNREADABLE},
    {"RF64", "RF64 audio", SOUND, UNREADABLE},
    {"\x30\x26\xB2\x75", "a Windows Media file", PICTURES | SOUND, UNREADABLE},
    {"BM", "a BMP image", PICTURES, UNREADABLE},
};

static const signature MPEG_AUDIO = {"", "MP3 audio", SOUND, MP3};

static bool matches(const source *in, size_t start, const char *pattern)
{
    for (size_t i = 0; pattern[i]; i++) {
        if (start + i >= in->size ||
            (pattern[i] != '?' && (uint8_t)pattern[i] != in->data[start + i])) {
            return false;
        }
    }
    return true;
}

/* ID3 tags, which may hold a whole picture, come before MP3 and sometimes before other audio. */
static bool skip_tags(source *in, size_t *start)
{
    for (*start = 0; read_until(in, *start + SIGNATURE_BYTES);) {
        if (*start > 0 && *start >= in->size) {
            return complain_of_damage(in, "it ends before its audio");
        }
        if (!matches(in, *start, "ID3???????")) {
            return true;
        }
        const uint8_t *header = in->data + *start;
        const bool has_footer = header[5] & 0x10;
        size_t size = 0;
        for (size_t i = 6; i < ID3_HEADER_BYTES; i++) {
            size = size << 7 | (header[i] & 0x7F);
        }
        *start += size + (has_footer ? 2 * ID3_HEADER_BYTES : ID3_HEADER_BYTES);
    }
    return false;
}

static const signature *find_signature(const source *in, size_t start)
{
    for (size_t i = 0; i < sizeof SIGNATURES / sizeof *SIGNATURES; i++) {
        if (matches(in, start, SIGNATURES[i].pattern) &&
            (start == 0 || SIGNATURES[i].kinds == SOUND)) {
            return &SIGNATURES[i];
        }
    }
    /* A frame starts with eleven set bits, the version and the layer. Layer I is left out: it looks
     * like the byte order mark of UTF-16. Padding may lie between a tag and the first frame. */
    const unsigned bits = matches(in, 0, "\xFF?") ? in->data[1] & 0xE6 : 0;
    return start > 0 || bits == 0xE2 || bits == 0xE4 ? &MPEG_AUDIO : NULL;
}

bool identify(source *in, media_kind wanted, file_format *format, size_t *start)
{
    if (!skip_tags(in, start)) {
        return false;
    }
    const bool wants_image = wanted == IMAGE;
    const char *remedy = wants_image ? CONVERT_IMAGE : CONVERT_AUDIO;
    const signature *found = find_signature(in, *start);
    if (in->size == 0) {
        return complain("%s is empty; copy or save it again", in->name);
    }
    if (!found) {
        return complain("%s is not %s; if it is in another format, %s", in->name,
                        wants_image ? "a JPEG or PNG image" : "WAV, FLAC, Ogg or MP3 audio",
                        remedy);
    }
    if (!(found->kinds & 1U << wanted)) {
        const char *other = wants_image ? "audio" : "image";
        return complain("%s is %s, not %s; give it with --%s, or /%s in a chat", in->name,
                        found->description, wants_image ? "an image" : "audio", other, other);
    }
    *format = found->format;
    return found->format != UNREADABLE || complain("%s is %s, which junco does not read; %s",
                                                   in->name, found->description, remedy);
}
