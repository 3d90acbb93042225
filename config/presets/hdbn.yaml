# HDBN's 22 streams at their published size, with the feeder and schedules of its release.
# It needs a GPU. Graphs and the lifter's joint order are the right ones; examples/uav_human.yaml
# also takes those of the release.

streams: [hdbn]

gcn: &published
  widths: [64, 64, 64, 64, 128, 128, 128, 256, 256, 256]
  frames: 64
  persons: 2
  drop_bystanders: false
  skip_empty_persons: false
  feeder: hdbn
  mirror: false
  test_clips: 1
  label_smoothing: 0
  refit: 0.1
  training: &schedule
    epochs: 65
    min_steps: 0
    batch_size: 64
    optimiser: nesterov
    learning_rate: 0.1
    weight_decay: 0.0004
    clip_gradients: null
    milestones: [35, 55]
    warmup_epochs: 5

mixformer:
  <<: *published
  widths: [80, 80, 80, 80, 160, 160, 160, 320, 320, 320]
  training:
    <<: *schedule
    epochs: 70
    batch_size: 128
    learning_rate: 0.2  # the paper says 0.02, but all of its configurations have this
    weight_decay: 0.0005
    milestones: [50]
