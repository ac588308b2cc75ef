"""C kernels that run a model on a CPU. They are compiled when the package is installed."""
