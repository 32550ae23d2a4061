#!/usr/bin/env python3
"""Print, as C, a kernel compiled for every GPU that nvcc knows. Without nvcc the image is empty.

The image holds no PTX: the driver would take 100 ms to compile it, with every launch held up.

usage: clear_image.py PTX [NVCC]
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PTX_TARGET = 50


def compile_for_all(ptx: str, nvcc: str) -> bytes:
    listing = subprocess.check_output([nvcc, "--list-gpu-code"], text=True)
    gpus = [gpu for gpu in map(int, re.findall(r"sm_(\d+)\b", listing)) if gpu >= PTX_TARGET]
    targets = [f"-gencode=arch=compute_{min(gpus)},code=sm_{gpu}" for gpu in gpus]
    with tempfile.TemporaryDirectory() as directory:
        image = Path(directory, "image.fatbin")
        subprocess.check_call([nvcc, "--fatbin", "-w", *targets, ptx, "-o", image])
        return image.read_bytes()


def main(ptx: str, nvcc: str = "") -> None:
    image = compile_for_all(ptx, nvcc) if nvcc else b""
    print('#include "cache/clear.h"')
    print(f"const size_t clear_image_size = {len(image)};")
    print(f"_Alignas(16) const unsigned char clear_image[] = {{{str(list(image or [0]))[1:-1]}}};")


if __name__ == "__main__":
    main(*sys.argv[1:])
