"""Keeps an array from each step, or calls a library that leaks."""
import array
import ctypes
import sys

from mpi4py import MPI

kept: list["array.array[int]"] = []
for step in range(60):
    field = array.array("b", bytes(100_000))  # GROWTH
    if sys.argv[1] == "keep":
        kept.append(field)
    if sys.argv[1] == "call":
        library = ctypes.CDLL("./libplugin.so")
        library.work()
    MPI.COMM_WORLD.Barrier()
