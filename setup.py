from glob import glob

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

setup(
    ext_modules=[
        Pybind11Extension(
            "edgeage._native",
            sorted(glob("csrc/*.cpp")),
            depends=sorted(glob("csrc/*.h")),
            cxx_std=17,
            # No contraction into FMA, so that x86-64 and aarch64 round alike.
            extra_compile_args=[
                "-O3",
                "-fno-wrapv",  # Python's own -fwrapv keeps index arithmetic from vectorising
                "-fopenmp-simd",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-ffp-contract=off",
            ],
        )
    ]
)
