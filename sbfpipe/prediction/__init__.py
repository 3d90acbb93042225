"""Using a finished run on new video."""
