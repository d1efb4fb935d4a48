"""Kernels in Ascend C: the headers, the compiler driver and the process that runs them."""
