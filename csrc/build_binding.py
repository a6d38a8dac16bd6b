"""Describes the cffi extension. The package build compiles it."""

import os
import re
from pathlib import Path

from cffi import FFI

CSRC = Path("csrc")  # setuptools runs this from the project's root and wants relative paths
FLAGS = ["-std=c11", "-O3", "-ffp-contract=fast", "-fopenmp-simd", "-fvisibility=hidden", "-Wall"]
if os.environ.get("CI") == "true":
    FLAGS.append("-Werror")  # not for users: a newer compiler's warning must not stop an install

builder = FFI()
for header in ("treadid.h", "floor_limits.h"):
    builder.cdef(re.sub(r"(?m)^#.*$", "", (CSRC / header).read_text(encoding="utf-8")))
builder.set_source(
    "treadid.core._native",
    '#include "treadid.h"\n#include "floor_limits.h"',
    sources=sorted(map(str, CSRC.glob("*.c"))),
    depends=sorted(map(str, CSRC.glob("*.h"))),
    include_dirs=[str(CSRC)],
    libraries=["m"],
    extra_compile_args=FLAGS,
)
