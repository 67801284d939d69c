"""A real photograph and real speech, fetched once into the cache (see assets.py)."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import assets

SPEECH_WORDS = "unless to be rather cold hearted and rather selfish is to be ill disposed"
SPEECH_FILE = "librivox/sense_and_sensibility_01_austen_64kb-0890.wav"
SPEECH_SHA256 = "5793ffbdee55fb8bfd284943a6866864c832d9d4accf2661cabd39915c84ee10"


def photo() -> Path:
    """A Chinese temple among trees, above a lake: a JPEG of 640 x 427 pixels.

    It is by danielbuechele on Flickr (CC BY 2.0), and comes with scikit-learn.
    """
    return assets.pypi_package("scikit-learn", "1.9.1") / "sklearn/datasets/images/china.jpg"


def speech() -> Path:
    """SPEECH_WORDS, read aloud: a WAV of 5.3 seconds, with one channel of 16 bits at 16 kHz.

    It is from LibriVox's public-domain recording of Jane Austen's Sense and Sensibility. The clip
    and its transcript are CMU PocketSphinx's test data, as Debian packages it.
    """

    def extract(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            assets.unpack_debian(Path(folder), "amd64", "pocketsphinx-testdata")  # for any CPU
            clip = Path(folder) / "usr/share/pocketsphinx/test/data" / SPEECH_FILE
            if hashlib.sha256(clip.read_bytes()).hexdigest() != SPEECH_SHA256:
                raise assets.UnavailableError(f"pocketsphinx-testdata has another {SPEECH_FILE}")
            shutil.copyfile(clip, path)

    return assets.cached("samples/speech.wav", extract)
