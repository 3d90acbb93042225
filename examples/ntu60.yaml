# SBFConv3D on NTU RGB+D 60: Tables 1, 3, 8 and 11. docs/reproducing.md says how to lay out the data.
#   sbfpipe run DATA --out results/ntu60 --config examples/ntu60.yaml

dataset: ntu60
preset: base
streams: [sbfconv3d, poseconv3d_joint, poseconv3d_limb]
validation_share: 0      # all training clips are trained on from the start
fusion: {method: equal}  # the ensemble `sbfconv3d` is then the paper's J+L

sfsnet:
  flow_data: data/jhmdb  # with its videos and split lists
  image_data: data/coco  # with annotations/person_keypoints_train2017.json and train2017/
