"""HDBN's four skeleton networks, on one trunk. Activations are channels-last (rows, C, T, V)."""
