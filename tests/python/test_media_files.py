"""The command's decoders, against Pillow and soundfile, on files that are made here."""

import io
import struct
import subprocess
import zlib

import numpy as np
import pytest
import soundfile
from PIL import Image, ImageOps

from engines import Junco, arm64

junco = Junco()

# ---- Making files ----


def noise(*shape, top=256):
    return np.random.default_rng(1).integers(0, top, shape)


def picture(mode="RGB"):
    return Image.frombytes(mode, (53, 38), noise(38, 53, len(mode)).astype(np.uint8).tobytes())


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def exif(orientation, order="<", kind="H"):
    """EXIF data in which the orientation follows another entry."""
    value = struct.pack(order + kind, orientation).ljust(4, b"\0")
    entries = struct.pack(
        f"{order}HHI4sHHI4s", 0x10F, 2, 4, b"Cam", 0x112, 3 if kind == "H" else 4, 1, value
    )
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, 2)
    return head + entries + bytes(4)


def with_segment(jpeg, marker, body):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + jpeg[2:]


def png_chunk(name, body=b""):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(values, colour_type, depth, *, interlaced=False, before=b"", after=b"", size=None):
    """[row, column, channel] as a PNG. Pillow writes neither 16-bit colour nor interlacing."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = b""
    for y, x, dy, dx in [*passes, (1, 0, 2, 1)] if interlaced else [(0, 0, 1, 1)]:
        for row in values[y::dy, x::dx]:
            bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
            rows += b"\0" + np.packbits(bits).tobytes()
    width, height = size or values.shape[1::-1]
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    chunks = png_chunk(b"IHDR", header) + before + png_chunk(b"IDAT", zlib.compress(rows)) + after
    return b"\x89PNG\r\n\x1a\n" + chunks + png_chunk(b"IEND")


def sound(n_frames=20000, n_channels=2):
    tone = np.sin(np.arange(n_frames)[:, None] * np.linspace(0.05, 0.2, n_channels))
    return 0.6 * tone + (noise(n_frames, n_channels) - 128) / 500


def encoded(kind, subtype=None, rate=16000, samples=None, **options):
    file = io.BytesIO()
    samples = sound() if samples is None else samples
    soundfile.write(file, samples, rate, subtype, format=kind, **options)
    return file.getvalue()


def wav_chunk(name, body, size=None):
    size = len(body) if size is None else size
    return name + struct.pack("<I", size) + body + bytes(len(body) % 2)


def wav(data, *, rate=16000, n_channels=1, bits=16, tag=1, before=b"", after=b"", sizes=None):
    """`sizes` replaces the true ones of the file and of its samples."""
    riff_size, data_size = sizes or (None, None)
    frame = n_channels * bits // 8
    form = struct.pack("<HHIIHH", tag, n_channels, rate, rate * frame, frame, bits)
    chunks = before + wav_chunk(b"fmt ", form) + before + wav_chunk(b"data", data, data_size)
    return wav_chunk(b"RIFF", b"WAVE" + chunks + after, riff_size)


def id3(body):
    return b"ID3\3\0\0" + bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0)) + body


def without_length(mp3):
    """The first frame holds no audio, only the number of frames."""
    return mp3[mp3.index(mp3[:2], 4) :]


def spoilt(data, at=0.5, size=400):
    start = int(len(data) * at)
    return data[:start] + bytes(size) + data[start + size :]


JPEG, PNG = saved(picture(), "JPEG"), saved(picture(), "PNG")
PCM = (sound(n_channels=1) * 32767).astype("<i2")
LONG = sound(100000)
FLAC, MP3 = encoded("FLAC"), encoded("MP3")
VORBIS, OPUS = (encoded("OGG", codec, samples=LONG) for codec in ("VORBIS", "OPUS"))
SEEDS = [  # for the fuzzer
    exif(6),
    with_segment(saved(picture("CMYK").resize((8, 8)), "JPEG"), 0xE1, b"Exif\0\0" + exif(3, ">")),
    id3(bytes(9)) + MP3[:99],
    encoded("OGG", "OPUS", samples=sound(99)),
    wav(bytes(99), before=wav_chunk(b"JUNK", b"odd"), sizes=(0, 0)),
    *(encoded("WAVEX", subtype, samples=sound(9)) for subtype in ("PCM_24", "FLOAT", "DOUBLE")),
]

# ---- Decoding them ----


def decoded(kind, data, engine=junco):
    result = engine.run("tests/decode_media", kind, "/dev/stdin", stdin=data)
    assert not result.stderr
    header, _, body = result.stdout.partition(b"\n")
    return [int(number) for number in header.split()], body


def assert_pixels(data, expected=None):
    if expected is None:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
        expected = image.convert("RGBA" if image.has_transparency_data else "RGB")
    shape, body = decoded("image", data)
    np.testing.assert_array_equal(np.frombuffer(body, np.uint8).reshape(shape), expected)


def samples_of(data, engine=junco):
    (rate, n_channels), body = decoded("audio", data, engine)
    return np.frombuffer(body, np.float32).reshape(-1, n_channels), rate


def assert_samples(data, like=None, tolerance=0.0):
    with soundfile.SoundFile(io.BytesIO(like or data)) as file:
        expected = file.read(file.frames, "float32", always_2d=True)
    samples, rate = samples_of(data)
    assert rate == file.samplerate
    np.testing.assert_allclose(samples, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"subsampling": "4:4:4"}),
        ("RGB", {"subsampling": "4:2:2", "restart_marker_blocks": 2}),
        ("RGB", {"subsampling": "4:2:0", "progressive": True}),
        ("RGB", {"keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
    ],
)
def test_jpeg(mode, options):
    assert_pixels(saved(picture(mode), "JPEG", **options))


def test_jpeg_inks_are_inverted_only_under_adobes_marker():
    cmyk = saved(picture("CMYK"), "JPEG")
    transform = cmyk.index(b"Adobe") + 11
    assert_pixels(cmyk[:transform] + b"\2" + cmyk[transform + 1 :])  # YCCK
    stored = Image.open(io.BytesIO(cmyk)).point(lambda ink: 255 - ink)
    assert_pixels(cmyk.replace(b"Adobe", b"Other"), stored.convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations(orientation):
    for layout in "<H", ">H", ">I":
        assert_pixels(with_segment(JPEG, 0xE1, b"Exif\0\0" + exif(orientation, *layout)))
    chunk = png_chunk(b"eXIf", exif(orientation))
    assert_pixels(png(noise(9, 14, 4), 6, 8, before=chunk))
    assert_pixels(png(noise(9, 14, 3), 2, 8, after=chunk))


def test_exif_data_that_make_no_sense_leave_a_picture_as_it_is():
    far = exif(6)[:4] + b"\xff" * 4 + exif(6)[8:]
    for data in exif(0), exif(9), exif(6)[:30], far, b"":
        assert_pixels(with_segment(JPEG, 0xE1, b"Exif\0\0" + data), Image.open(io.BytesIO(JPEG)))


def test_the_habits_of_cameras_are_not_damage():
    thumbnail = saved(picture().resize((8, 8)), "JPEG", exif=b"Exif\0\0" + exif(6))
    scan = JPEG.index(b"\xff\xda")
    for data in (
        with_segment(JPEG, 0xE2, thumbnail) + thumbnail + b"a video",
        JPEG[:scan] + b"\0\0\0" + JPEG[scan:],
        JPEG[: scan + 12] + b"\0" + JPEG[scan + 13 :],  # the last coefficient of the scan
        JPEG.replace(b"JFIF\0\1", b"JFIF\0\3"),
    ):
        assert_pixels(data, Image.open(io.BytesIO(JPEG)))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("colour_type", "n_channels", "depths"),
    [(0, 1, [1, 2, 4, 8, 16]), (2, 3, [8, 16]), (4, 2, [8, 16]), (6, 4, [8, 16])],
)
def test_png(colour_type, n_channels, depths, interlaced):
    for depth in depths:
        values = noise(11, 13, n_channels, top=1 << depth)
        levels = values >> 8 if depth == 16 else values * 255 // ((1 << depth) - 1)
        expected = levels[..., [0, 0, 0, 1][: n_channels + 2]] if n_channels < 3 else levels
        assert_pixels(png(values, colour_type, depth, interlaced=interlaced), expected)
        if n_channels % 2:
            key = png_chunk(b"tRNS", values[3, 4].astype(">u2").tobytes())
            alpha = 255 * (values != values[3, 4]).any(axis=2)
            data = png(values, colour_type, depth, interlaced=interlaced, before=key)
            assert_pixels(data, np.dstack([expected, alpha]))


@pytest.mark.parametrize("depth", [1, 4, 8])
def test_png_with_a_palette(depth):
    palette = png_chunk(b"PLTE", noise(3 << depth).astype(np.uint8).tobytes())
    for alphas in b"", png_chunk(b"tRNS", b"\0\x80"):
        assert_pixels(png(noise(11, 13, 1, top=1 << depth), 3, depth, before=palette + alphas))


@pytest.mark.parametrize("kind", ["WAV", "WAVEX"])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"]
)
def test_wav(kind, subtype):
    assert_samples(encoded(kind, subtype, 44100))
    assert_samples(encoded(kind, subtype, 11111, sound(7001, 5)))


def test_wav_with_other_chunks():
    others = wav_chunk(b"JUNK", b"data" * 25 + b"!") + wav_chunk(b"LIST", bytes(70000))
    assert_samples(wav(PCM.tobytes(), before=others, after=others), like=wav(PCM.tobytes()))


@pytest.mark.parametrize(
    "sizes", [(0, 0), (36, 0), (None, 0), (0xFFFFFFFF,) * 2, (0x80000024, 0x80000000)]
)
def test_wav_whose_writer_did_not_know_the_size(sizes):
    for form in {}, {"tag": 7, "bits": 8}:
        assert_samples(wav(PCM.tobytes(), sizes=sizes, **form), like=wav(PCM.tobytes(), **form))


def test_a_pipe_may_deliver_a_few_bytes_at_a_time(driver):
    data = encoded("WAVEX", "PCM_24", samples=sound(500))
    command = [driver("decode_media"), "audio", "-"]
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        for at in range(0, len(data), 7):
            run.stdin.write(data[at : at + 7])
        assert run.communicate()[0].partition(b"\n")[2] == decoded("audio", data)[1]


def test_compressed_audio():
    for data in FLAC, encoded("FLAC", "PCM_24", 96000), encoded("WAV", "IMA_ADPCM"):
        assert_samples(data)
    for data in VORBIS, OPUS, MP3, encoded("MP3", rate=44100, samples=sound(n_channels=1)):
        assert_samples(data, tolerance=1e-4)


def test_flac_whose_writer_did_not_know_the_length():
    assert_samples(FLAC[:22] + bytes(4) + FLAC[26:], like=FLAC)


@pytest.mark.parametrize("data", [MP3, FLAC], ids=["mp3", "flac"])
def test_tags_are_passed_over(data):
    tagged = id3(JPEG * 40) + id3(bytes(100)) + data + b"TAG" + bytes(125)
    assert_samples(tagged, like=data, tolerance=1e-4)


def test_mp3_that_does_not_state_its_length_is_read_to_its_end():
    # Its first frames are its largest, so a guess from the size of the file falls short.
    fading = np.concatenate([sound(4000), np.zeros((60000, 2))])
    data = without_length(encoded("MP3", samples=fading, bitrate_mode="VARIABLE"))
    for padding in b"", bytes(3000):
        assert 64000 <= len(samples_of(id3(b"") + padding + data + padding)[0]) < 67000


def test_joined_mp3_files_are_read_to_the_end():
    assert len(samples_of(MP3 + id3(bytes(50)) + MP3)[0]) >= 40000


def jpeg_with_frame(start):
    at = JPEG.index(b"\xff\xc0") + 4
    return JPEG[:at] + start + JPEG[at + len(start) :]


BAD_IMAGES = {
    "empty": (b"", "is empty"),
    "text": (b"A bird.\n", "not a JPEG or PNG"),
    "audio": (MP3, "MP3 audio, not an image; give it with --audio"),
    "webp": (saved(picture(), "WEBP"), "a WebP image, which junco does not read; convert"),
    "gif": (saved(picture(), "GIF"), "a GIF image"),
    "bmp": (saved(picture(), "BMP"), "a BMP image"),
    "tiff": (saved(picture(), "TIFF"), "a TIFF"),
    "heic": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "a HEIC image"),
    "jpeg header": (JPEG[:100], "damaged"),
    "jpeg cut": (JPEG[:-200], "cut short"),
    "jpeg cut after a warning": (JPEG.replace(b"JFIF\0\1", b"JFIF\0\3")[:-200], "cut short"),
    "jpeg with a hole": (JPEG[:-600] + JPEG[-200:], "damaged"),
    "jpeg spoilt": (spoilt(JPEG), "damaged"),
    "jpeg of 12 bits": (jpeg_with_frame(b"\x0c"), "a kind of JPEG"),
    "jpeg too large": (jpeg_with_frame(struct.pack(">BHH", 8, 8193, 16384)), "16384 x 8193"),
    "png header": (PNG[:20], "damaged"),
    "png cut": (PNG[:-200], "cut short"),
    "png spoilt": (spoilt(PNG, size=1), "damaged"),
    "png too large": (png(noise(1, 1, 3), 2, 8, size=(60000, 60000)), "past the limit"),
    "png too wide": (png(noise(1, 1, 3), 2, 8, size=(65536, 1)), "past the limit"),
}
BAD_AUDIO = {
    "empty": (b"", "is empty"),
    "text": ("A bird.\n".encode("utf-16"), "not WAV, FLAC, Ogg or MP3"),
    "image": (PNG, "a PNG image, not audio; give it with --image"),
    "m4a": (b"\0\0\0\x18ftypM4A \0\0\0\0", "M4A audio, which junco does not read; convert"),
    "aac": (id3(bytes(9)) + b"\xff\xf1\x50\x80", "AAC audio"),
    "aiff": (encoded("AIFF"), "AIFF audio"),
    "wav empty": (wav(b""), "an empty clip"),
    "wav empty with a tag": (wav(b"", after=wav_chunk(b"LIST", bytes(999))), "an empty clip"),
    "wav header": (wav(PCM.tobytes())[:30], "cut short"),
    "wav cut": (wav(PCM.tobytes())[:-200], "19900 of its 20000 samples"),
    "wav compressed and cut": (encoded("WAV", "ULAW")[:-200], "cut short"),
    "wav without a format": (wav(bytes(8)).replace(b"fmt ", b"junk"), "no format"),
    "wav without channels": (wav(bytes(8), n_channels=0), "damaged"),
    "wav of many channels": (wav(bytes(1300), n_channels=65), "65 channels"),
    "wav without a rate": (wav(bytes(8), rate=0), "at 0 Hz"),
    "wav of another codec": (wav(bytes(800), tag=0x161), "a kind of compressed WAV"),
    "wav of mp3": (wav(MP3, tag=0x55), "MP3 inside WAV"),
    "wav too long": (wav(bytes(1200001), rate=1000, bits=8), "limit of 1200 seconds"),
    "stream too long": (wav(bytes(1200002), rate=1000, bits=8, sizes=(0, 0)), "limit of 1200"),
    "flac header": (FLAC[:20], "damaged"),
    "flac cut": (FLAC[:-2000], "cut short"),
    "flac spoilt": (spoilt(FLAC), "damaged"),
    "vorbis cut": (VORBIS[:-200], "cut short"),
    "vorbis spoilt": (spoilt(VORBIS, size=1), "damaged"),
    "vorbis spoilt at its end": (spoilt(VORBIS, at=0.999, size=1), "damaged"),
    "opus cut": (OPUS[:-200], "cut short"),
    "opus spoilt": (spoilt(OPUS, size=1), "damaged"),
    "ogg joined": (VORBIS + VORBIS, "more than one"),
    "mp3 tag": (id3(bytes(999))[:500], "cut short"),
    "mp3 header": (MP3[:20], "cut short"),
    "mp3 cut": (MP3[:-2000], "cut short"),
    "mp3 spoilt": (spoilt(MP3, size=1000), "damaged"),
    "mp3 of no length spoilt": (spoilt(without_length(MP3), size=1000), "damaged"),
    "mp3 of two rates": (MP3 + encoded("MP3", rate=44100), "changes its sample rate"),
}
EVERY_BAD_FILE = [
    pytest.param(kind, *case, id=f"{kind}: {name}")
    for kind, cases in (("image", BAD_IMAGES), ("audio", BAD_AUDIO))
    for name, case in cases.items()
]


@pytest.mark.parametrize(("kind", "data", "cause"), EVERY_BAD_FILE)
def test_a_bad_file_gets_one_line_with_its_name_cause_and_remedy(tmp_path, kind, data, cause):
    (path := tmp_path / "my file").write_bytes(data)
    (line,) = junco.run("tests/decode_media", kind, path, status=1).stderr.decode().splitlines()
    assert line.startswith(f"junco: {path} ")
    assert cause in line
    assert "; " in line


@pytest.mark.slow
def test_a_build_without_the_libraries_names_them_and_still_reads_wav():
    for kind, data, package in (
        ("image", JPEG, b"libturbojpeg0-dev"),
        ("image", PNG, b"libspng-dev"),
        ("audio", FLAC, b"libsndfile1-dev"),
        ("audio", MP3, b"libmpg123-dev"),
    ):
        assert package in arm64().run("tests/decode_media", kind, "-", stdin=data, status=1).stderr
    assert np.array_equal(samples_of(wav(PCM.tobytes()), arm64())[0], PCM / 32768)
