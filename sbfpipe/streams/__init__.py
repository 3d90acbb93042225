"""Cached clips to network input."""
