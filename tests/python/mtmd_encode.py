"""Prints, as JSON, the soft tokens that llama.cpp's libmtmd makes of an image or a clip.

    mtmd_encode.py LIBMTMD MODEL MMPROJ HEIGHT WIDTH < RGB_BYTES
    mtmd_encode.py LIBMTMD MODEL MMPROJ N_SAMPLES < FLOATS_AT_16_KHZ

It has a process to itself, because the library aborts on errors and brings its own C++ runtime.
It knows the layouts of build 9222 and of 1.0.0-dev.
"""

import ctypes
import json
import struct
import sys
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_void_p

TEXT_CHUNK = 0


class Parameters(ctypes.Structure):
    """llama.cpp's parameter structs travel by value in memory, so a larger one can stand in."""

    _fields_ = (("words", c_size_t * 128),)


class Handle(c_void_p):
    """As a result, a subclass stays a pointer, where c_void_p would become an int."""


def main():
    library_path, model_path, mmproj_path, *shape = sys.argv[1:]
    library = ctypes.CDLL(library_path)

    def call(result, name, *arguments):
        function = getattr(library, name)
        function.restype = result
        value = function(*arguments)
        if result is Handle and not value:
            sys.exit(f"{name} failed")
        return value

    call(None, "llama_backend_init")
    defaults = call(Parameters, "llama_model_default_params")
    model = call(Handle, "llama_model_load_from_file", model_path.encode(), defaults)

    # After the marker come flash attention, warm-up and the least tokens of an image.
    parameters = call(Parameters, "mtmd_context_params_default")
    marker = call(Handle, "mtmd_default_marker")
    marker_index = list(parameters.words).index(marker.value)
    offset = 8 * (marker_index + 1)
    if struct.unpack_from("i?i", parameters, offset) != (-1, True, -1):
        sys.exit("this release has an unknown layout of mtmd_context_params")
    struct.pack_into("i?i", parameters, offset, 0, False, 1)
    struct.pack_into("?", parameters, 0, False)  # no GPU
    context = call(Handle, "mtmd_init_from_file", mmproj_path.encode(), model, parameters)

    data = sys.stdin.buffer.read()
    if len(shape) == 2:
        bitmap = call(Handle, "mtmd_bitmap_init", int(shape[1]), int(shape[0]), data)
    else:
        bitmap = call(Handle, "mtmd_bitmap_init_from_audio", c_size_t(int(shape[0])), data)
    # In build 9222 the marker is one word earlier, and a text has no length before its flags.
    length = len(ctypes.cast(marker, c_char_p).value) if marker_index > 2 else 0
    prompt = struct.pack("PN??", marker.value, length, False, False)
    chunks = call(Handle, "mtmd_input_chunks_init")
    if call(c_int, "mtmd_tokenize", context, chunks, prompt, ctypes.byref(bitmap), c_size_t(1)):
        sys.exit("mtmd_tokenize failed")

    width, rows = call(c_int, "llama_model_n_embd", model), []
    for i in range(call(c_size_t, "mtmd_input_chunks_size", chunks)):
        chunk = call(Handle, "mtmd_input_chunks_get", chunks, c_size_t(i))
        if call(c_int, "mtmd_input_chunk_get_type", chunk) != TEXT_CHUNK:
            if call(c_int, "mtmd_encode_chunk", context, chunk):
                sys.exit("mtmd_encode_chunk failed")
            values = call(POINTER(c_float), "mtmd_get_output_embd", context)
            n_rows = call(c_size_t, "mtmd_input_chunk_get_n_tokens", chunk)
            rows += [values[row * width : (row + 1) * width] for row in range(n_rows)]
    json.dump(rows, sys.stdout)


if __name__ == "__main__":
    main()
