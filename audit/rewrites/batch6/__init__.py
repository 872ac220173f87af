"""The sixth batch: ten more rewrites after each of the five compilers."""
