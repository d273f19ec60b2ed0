"""ckwork: a workbench for learning how fast GPU matrix multiplication works."""
