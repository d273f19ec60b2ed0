"""Compiling and launching kernels, on a GPU or in the emulator."""
