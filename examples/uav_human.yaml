# HDBN on UAV-Human, as its authors released it: 22 streams on each of CSv1 and CSv2. It needs GPUs.
#   sbfpipe run UAV-Human/Skeleton --out results/uav --config examples/uav_human.yaml --gpus 1
# report.html then has Tables 1 to 6 beside the paper's figures, and the confusion matrices.
# With `--set checkpoint=FOLDER` and another --out, it evaluates the 44 published checkpoints.

preset: hdbn
validation_share: 0  # all training clips are trained on

gcn: {graph: hdbn_gcn}
mixformer: {graph: hdbn_mixformer}
lifter: {procedure: hdbn}

per_stream:
  csv1/mixformer_bone: &longer {training: {epochs: 90}}
  csv1/mixformer_bonemotion: *longer
  csv1/mixformer_k2: *longer
  csv1/mixformer_k2motion: *longer

# The authors searched for these weights on the test labels. For a figure free of that, fuse the
# run's scores again with `--set fusion.method=equal`, which trains nothing.
fusion: {method: published}
