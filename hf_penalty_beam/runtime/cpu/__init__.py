"""The CPU loops that torch has no fast form of. Numba compiles them on first use."""
