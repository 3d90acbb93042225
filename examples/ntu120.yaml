# SBFConv3D on NTU RGB+D 120: Tables 1, 4, 5 and 8, and Fig. 6. docs/reproducing.md says how to lay out the data.
#   sbfpipe run DATA --out results/ntu120 --config examples/ntu120.yaml

preset: base
streams: [sbfconv3d, poseconv3d_joint, poseconv3d_limb]
validation_share: 0      # all training clips are trained on from the start
fusion: {method: equal}  # the ensemble `sbfconv3d` is then the paper's J+L

sfsnet:
  flow_data: data/jhmdb  # with its videos and split lists
  image_data: data/coco  # with annotations/person_keypoints_train2017.json and train2017/
