"""ckwork: a workbench for learning how fast GPU matrix multiplication works."""

from ckwork.errors import Error
from ckwork.hardware.instructions import matrix_instruction

__version__ = "0.1.0"
__all__ = ["Error", "matrix_instruction"]
