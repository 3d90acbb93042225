# The SBF paper's ablations, on one cache: Tables 6, 7, 9 and 12. Give it the folder of
# examples/ntu60.yaml, and only the new streams are trained.
#   sbfpipe run DATA --out results/ntu60 --config examples/ablations.yaml --set splits=xsub

dataset: ntu60
preset: base
streams: [sbfconv3d, poseconv3d_joint, poseconv3d_limb, variants]
validation_share: 0      # all training clips are trained on from the start
fusion: {method: equal}  # the ensemble `sbfconv3d` is then the paper's J+L

sfsnet:
  flow_data: data/jhmdb  # with its videos and split lists
  image_data: data/coco  # with annotations/person_keypoints_train2017.json and train2017/

per_stream:
  # Tables 6 and 12. The skeleton alone is poseconv3d_joint, and all four are sbfconv3d_joint.
  sbfconv3d_joint@scale: {components: [scale]}
  sbfconv3d_joint@body: {components: [body]}
  sbfconv3d_joint@flow: {components: [flow]}
  sbfconv3d_joint@skeleton_scale: {components: [skeleton, scale]}
  sbfconv3d_joint@skeleton_body: {components: [skeleton, body]}
  sbfconv3d_joint@skeleton_flow: {components: [skeleton, flow]}
  sbfconv3d_joint@scale_body: {components: [scale, body]}
  sbfconv3d_joint@scale_flow: {components: [scale, flow]}
  sbfconv3d_joint@body_flow: {components: [body, flow]}
  sbfconv3d_joint@skeleton_scale_body: {components: [skeleton, scale, body]}
  sbfconv3d_joint@skeleton_scale_flow: {components: [skeleton, scale, flow]}
  sbfconv3d_joint@skeleton_body_flow: {components: [skeleton, body, flow]}
  sbfconv3d_joint@scale_body_flow: {components: [scale, body, flow]}
  # Table 9. For mu = 0 see skeleton_body_flow, and for 0.1 sbfconv3d_joint.
  sbfconv3d_joint@mu_0_05: {mu: 0.05}
  sbfconv3d_joint@mu_0_5: {mu: 0.5}
  sbfconv3d_joint@mu_1: {mu: 1}
  # Table 7
  sbfconv3d_joint@c3d_s: {network: c3d_s}
  poseconv3d_joint@c3d_s: {network: c3d_s}
  sbfconv3d_joint@x3d_s: {network: x3d_s}
  poseconv3d_joint@x3d_s: {network: x3d_s}
