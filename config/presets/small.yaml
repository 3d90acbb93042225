# The SBF paper's Small pipeline, for one GPU. Its pose needs `make mmpose` first.

extends: base
streams: [sbfconv3d, poseconv3d_joint]

pose:
  estimator: mmpose  # RTMPose-m
  detector_size: 320

flow:
  size: 64           # a sixteenth of the crop's area

smurf:               # trained at that scale
  frame_side: 128
  crop_size: 64
  max_shift: 6

sfsnet:
  network:
    image_backbone: litehrnet30
