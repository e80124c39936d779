from glob import glob
from pathlib import Path

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

# Python's own -fwrapv keeps index arithmetic from vectorising, and FMA contraction would make CPUs round differently.
FLAGS = Path("csrc/flags.txt").read_text().split()

setup(
    ext_modules=[
        Pybind11Extension(
            "edgeage._native",
            sorted(glob("csrc/*.cpp")),
            depends=glob("csrc/*.h"),
            cxx_std=17,
            extra_compile_args=FLAGS,
        )
    ]
)
