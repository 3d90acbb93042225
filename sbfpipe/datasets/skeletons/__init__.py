"""Data sets that come as skeletons, with no video."""
