# Jobs run in the Python that runs Snakemake: the Snakefile imports sbfpipe, so that one has all its
# packages. `--sdm conda` is therefore not needed, and has only the shell left to provide.
channels: [conda-forge, nodefaults]
dependencies: [bash]
