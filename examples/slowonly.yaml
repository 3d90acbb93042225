# SBFConv3D's recogniser as published: SlowOnly-R50 on 48 x 56 x 56 volumes. It needs a GPU.
#   sbfpipe run DATA --out OUT --config examples/slowonly.yaml

conv3d:
  network: slowonly_r50
  frames: 48
  train_size: 56
  test_size: 64
  body_flow_weight: 1
  skeleton_dropout: 0
  map_dropout: 0
  test_clips: 10
  refit: 0.1
  label_smoothing: 0
  training:
    epochs: 240
    min_steps: 0
    batch_size: 32
    optimiser: sgd
    learning_rate: 0.05  # 0.2 x batch_size / 128
    weight_decay: 0.0003
    warmup: 0
