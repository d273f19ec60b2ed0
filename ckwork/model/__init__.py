"""What a kernel will do, predicted with NumPy alone."""
