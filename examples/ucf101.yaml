# SBFConv3D on UCF101, fine-tuned from Kinetics-400: Table 2. That run's SFSNet and SMURF are used.
#   sbfpipe run DATA --out results/ucf101 --config examples/ucf101.yaml

preset: base
streams: [sbfconv3d, poseconv3d_joint, poseconv3d_limb]
validation_share: 0      # all training clips are trained on from the start
fusion: {method: equal}  # the ensemble `sbfconv3d` is then the paper's J+L

pose:  # everybody counts, as in PoseConv3D's own skeletons
  max_persons: 10
  min_relative_size: 0

splits: split1
checkpoint: results/kinetics400  # or a 17-channel PoseConv3D file, with one stream
finetune: true

conv3d:
  training:
    epochs: 120
    learning_rate: 0.0025  # 0.01 x batch_size / 128
    milestones: [90, 110]

per_stream:  # unlike `conv3d`, these lie over the checkpoint's own sizes
  sbfconv3d: &smaller {train_size: 48, test_size: 56}
  poseconv3d_joint: *smaller
  poseconv3d_limb: *smaller
