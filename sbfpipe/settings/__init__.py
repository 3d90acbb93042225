"""One validated configuration: defaults, presets and the user's changes."""
