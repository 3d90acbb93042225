# For a laptop, with no weights to find. The defaults in config.yaml are this preset.
