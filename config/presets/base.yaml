# The SBF paper's Base pipeline, with HDBN's 22 streams. It needs GPUs. Unless sfsnet.flow_data and
# sfsnet.image_data name J-HMDB and COCO, as in examples/, SFSNet learns from your own videos.

extends: hdbn
streams: [sbfconv3d, poseconv3d_joint, hdbn]

pose:
  estimator: hrnet
  detector_size: 640

flow:
  method: smurf
  background: mean
  ceiling: null

sfsnet:
  network:
    image_backbone: hrnet_w32
    flow_backbone: litehrnet18
    dropout: 0.1
    input_size: 256
    subdivision_steps: 2
    subdivision_points: 4096
  body_labels: bones
  max_frames: 32000
  flow_training: &adam
    epochs: 100
    min_steps: 0
    batch_size: 64
    learning_rate: 0.01
    weight_decay: 0
    clip_gradients: null
    milestones: [40, 80]
    warmup_steps: 500
  image_training:
    <<: *adam
    epochs: 210
    learning_rate: 0.0005  # the authors' code; their paper says 0.01
    milestones: [170, 200]

conv3d:
  network: slowonly_r50
  frames: 48
  train_size: 56
  test_size: 64
  sigma: 0.4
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
