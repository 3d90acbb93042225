# Laid over the preset when no data is given. Drawn people are easy, so the schedules are short.

pose:
  detector: blazepose  # DETR does not take drawn figures for people
  max_persons: 1
sfsnet:
  max_frames: 1600
  image_training: {epochs: 4, min_steps: 0, milestones: []}
conv3d:
  training: {epochs: 40, min_steps: 0}
gcn: &short
  training: {epochs: 40, min_steps: 0, milestones: []}
mixformer: *short

under_the_preset:  # `base` and `small` keep their own
  sfsnet:
    network: {image_backbone: timm/resnet18.a1_in1k}  # which is trained on the drawn people
    image_training: {learning_rate: 0.002}
