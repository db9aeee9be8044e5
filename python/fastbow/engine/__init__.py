"""The only package that imports the native module. It uses NumPy and SciPy, never scikit-learn.

Nothing here is public.
"""

import os

from fastbow.engine._native import simd_level, simd_levels, use_simd

__all__ = ["simd_level", "simd_levels", "use_simd"]

if _level := os.environ.get("FASTBOW_SIMD"):
    use_simd(_level)
