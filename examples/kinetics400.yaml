# Pretraining on Kinetics-400, for examples/ucf101.yaml and examples/hmdb51.yaml.
#   sbfpipe run DATA --out results/kinetics400 --config examples/kinetics400.yaml

preset: base
streams: [sbfconv3d, poseconv3d_joint, poseconv3d_limb]
validation_share: 0      # all training clips are trained on from the start
fusion: {method: equal}  # the ensemble `sbfconv3d` is then the paper's J+L

pose:  # everybody counts, as in PoseConv3D's own skeletons
  max_persons: 10
  min_relative_size: 0

sfsnet:
  flow_data: data/jhmdb  # with its videos and split lists
  image_data: data/coco  # with annotations/person_keypoints_train2017.json and train2017/

conv3d:
  network: slowonly_r50_346
  training: {weight_decay: 0.0001}
