"""The recognisers: plain modules that know nothing of files or settings."""
