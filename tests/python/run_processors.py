"""Runs transformers' Gemma 4 processors on the arrays of one .npz file, and writes another.

It runs in the environment that has transformers: run_processors.py INPUTS OUTPUTS
An array's name says what it is: "fit", "picture TOKENS ..." or "audio ...".
"""

import sys

import numpy as np
from PIL import Image
from transformers import Gemma4AudioFeatureExtractor, Gemma4ImageProcessorPil
from transformers.models.gemma4.image_processing_pil_gemma4 import get_aspect_ratio_preserving_size


def fit(width, height, n_tokens):
    return get_aspect_ratio_preserving_size(height, width, 16, 9 * n_tokens, 3)[::-1]


def process(name, array):
    kind, *words = name.split()
    if kind == "fit":
        return np.array([fit(*case) for case in array.tolist()])
    if kind == "picture":
        result = Gemma4ImageProcessorPil(max_soft_tokens=int(words[0]))(Image.fromarray(array))
        return result["pixel_values"][0][result["image_position_ids"][0, :, 0] >= 0]
    result = Gemma4AudioFeatureExtractor()([array])
    return result["input_features"][0][result["input_features_mask"][0]]


if __name__ == "__main__":
    inputs = np.load(sys.argv[1])
    np.savez(sys.argv[2], **{name: process(name, array) for name, array in inputs.items()})
