# For any scheduler with a submit command: pip install '.[cluster]'. See docs/scaling.md.
# These commands are PBS Pro's; write your own scheduler's in a copy of this folder.

executor: cluster-generic
cluster-generic-submit-cmd: >-
  qsub -V -N sbfpipe -j oe -o logs/
  -l select=1:ncpus={threads}:mem={resources.mem_mb}mb:ngpus={resources.gpu}
  -l walltime=$(( {resources.runtime} * 60 ))
cluster-generic-status-cmd: status.sh
cluster-generic-cancel-cmd: qdel
jobs: 50
retries: 3        # each goes on from the last clip or epoch, with more memory
keep-going: true
latency-wait: 60
local-cores: 2    # for the short steps that stay on the login node

# Minutes and megabytes. The GPUs and cores follow the settings: each rule listed here asks for one
# card and up to 8 cores, and train_stream for `stream_devices` times as many.
default-resources:
  gpu: 0
  runtime: 60
  mem_mb: 4000 * attempt
set-resources:
  extract_skeletons: {runtime: 240, mem_mb: 6000 * attempt}
  lift_skeletons: {runtime: 60, mem_mb: 6000 * attempt}
  train_smurf: {runtime: 1440, mem_mb: 7500 * attempt}
  train_flow_branch: {runtime: 720, mem_mb: 7500 * attempt}
  train_image_branch: {runtime: 1440, mem_mb: 7500 * attempt}
  extract_maps: {runtime: 240, mem_mb: 6000 * attempt}
  train_stream: {runtime: 1440, mem_mb: 7500 * attempt}
  # No card. These may have to load one large file.
  import_skeletons: {runtime: 240, mem_mb: 7500 * attempt}
  attach_keypoints: {runtime: 1440, mem_mb: 7500 * attempt}
