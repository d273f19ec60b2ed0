"""The compile-time choices of a kernel, and the rules that they must keep."""
