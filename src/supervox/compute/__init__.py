"""Map and reduce over threads, processes or Dask; progress; the disk cache."""

from supervox.compute.parallel import Additive, Stored, batches, each, here, jobs, total, using

__all__ = ["Additive", "Stored", "batches", "each", "here", "jobs", "total", "using"]
