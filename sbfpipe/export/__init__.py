"""The cache and the networks, in formats that other tools read."""
