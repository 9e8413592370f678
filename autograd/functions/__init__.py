"""The public functions: of scalars, of vectors, and users' own."""
