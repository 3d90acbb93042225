# SMURF from scratch in under an hour on one CPU core, and then used at the size it learnt at.
#   sbfpipe run DATA --out OUT --config examples/smurf_cpu.yaml
# Add `--until smurf` to train it alone. docs/flow.md has its accuracy.

flow:
  method: smurf
  size: 128
  iterations: 4

smurf:
  max_frames: 12000
  frame_side: 320
  crop_size: 128
  iterations: 4
  warmup_steps: 600
  steps: 4000
  batch_size: 2
  self_supervision_from: 0.85
  multi_frame: {steps: 0}
