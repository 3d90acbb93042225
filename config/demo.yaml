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
