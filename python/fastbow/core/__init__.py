"""The native module, its threads and progress, and matrices in the form that it reads."""

import os

from fastbow.core.native import simd_level, simd_levels, use_simd

__all__ = ["simd_level", "simd_levels", "use_simd"]

if _level := os.environ.get("FASTBOW_SIMD"):
    use_simd(_level)
