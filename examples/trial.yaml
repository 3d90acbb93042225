# A few steps of every training, to see that a preset runs on your machine and data. The networks
# keep their full size, and learn nothing.
#   sbfpipe run A_FEW_CLIPS --out results/trial --preset base --config examples/trial.yaml

smurf:
  max_frames: 60
  warmup_steps: 1
  steps: 2
  batch_size: 2
  multi_frame: {steps: 1, max_frames: 4, fit_steps: 10}

sfsnet:
  max_frames: 16
  flow_training: &once {epochs: 1, min_steps: 0, batch_size: 2, milestones: []}
  image_training: *once

conv3d: &brief {test_clips: 1, refit: 0, training: *once}
gcn: *brief
mixformer: *brief
