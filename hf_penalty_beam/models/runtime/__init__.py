"""Decoder steps and their caches, with kernels for the CPU."""
