"""`ckwork doctor`."""
