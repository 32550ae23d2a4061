#!/usr/bin/env python3
"""abi.py CUPTI_INCLUDE CUDA_INCLUDE: builds and runs abi.c against one version's headers."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent

if len(sys.argv) != 3:
    sys.exit(__doc__)
header = (Path(sys.argv[1]) / "cupti_activity.h").read_text()
flags = ["-I", HERE / "../../shim", "-isystem", sys.argv[1], "-isystem", sys.argv[2]]
for record in "Kernel", "Memcpy", "MemcpyPtoP", "Memset":
    newest = max(map(int, re.findall(rf"CUpti_Activity{record}(\d+);", header)))
    flags.append(f"-D{record.upper()}=CUpti_Activity{record}{newest}")
with tempfile.TemporaryDirectory() as scratch:
    program = Path(scratch) / "abi"
    subprocess.run(["cc", "-w", *flags, HERE / "abi.c", "-o", program], check=True)
    subprocess.run([program], check=True)
