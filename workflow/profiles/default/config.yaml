# Snakemake applies this to every run, over any other profile.

rerun-incomplete: true  # jobs that were killed go on from their last clip or epoch
