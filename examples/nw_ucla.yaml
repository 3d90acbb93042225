# NW-UCLA's cross-view split with HDBN's four networks, sized for two CPU cores.
#   sbfpipe run all_sqe --out results/ucla --config examples/nw_ucla.yaml

streams: [
  ctrgcn_joint, ctrgcn_bone, ctrgcn_jointmotion,
  tdgcn_joint, tdgcn_bone, tdgcn_jointmotion,
  mstgcn_joint, mstgcn_bone, mstgcn_jointmotion,
  mixformer_joint, mixformer_bone, mixformer_jointmotion,
]
validation_share: 0  # all training clips are trained on, and the streams count alike

gcn: &recipe
  frames: 32
mixformer: *recipe
