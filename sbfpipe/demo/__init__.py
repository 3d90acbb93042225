"""A small synthetic action data set, rendered from a seed with no asset files."""
