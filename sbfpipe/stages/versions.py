"""Raise a stage's version when a change of code alters its results: Snakemake does not notice
edits to imported modules, and cache entries are valid for one version."""

SKELETONS = 3
OWN_KEYPOINTS = 2
IMPORT = 1
LIFTING = 1
SMURF = 1
SFSNET = 1
MAPS = 2
RECOGNISERS = 4
RESULTS = 4
