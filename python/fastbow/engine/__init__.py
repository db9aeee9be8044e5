"""The native module, and how a call into it runs: its SIMD level, threads and progress bar."""

import os

from fastbow.engine.native import simd_level, simd_levels, use_simd

__all__ = ["simd_level", "simd_levels", "use_simd"]

if _level := os.environ.get("FASTBOW_SIMD"):
    use_simd(_level)
