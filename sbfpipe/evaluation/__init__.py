"""Scores, fusion and metrics."""
