"""Raise a stage's version when a change of code alters its results: Snakemake does not notice
edits to imported modules, and cache entries are valid for one version."""

SKELETONS = 2
IMPORT = 1
LIFTING = 1
SMURF = 1
SFSNET = 1
MAPS = 1
RECOGNISERS = 3
RESULTS = 3
