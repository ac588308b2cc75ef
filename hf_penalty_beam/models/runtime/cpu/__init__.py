"""The lean networks on a CPU in float32, as C code that is compiled when the package is installed."""
