# What scale, body and flow each add, as in the SBF paper's Table 6, with the `lite` preset.
# All four together are sbfconv3d_joint, and the skeleton alone is poseconv3d_joint.
#   sbfpipe run DATA --out results/components --config examples/components.yaml

streams: [sbfconv3d_joint, poseconv3d_joint, variants]

per_stream:
  sbfconv3d_joint@scale: {components: [scale]}
  sbfconv3d_joint@body: {components: [body]}
  sbfconv3d_joint@flow: {components: [flow]}
  sbfconv3d_joint@skeleton_scale: {components: [skeleton, scale]}
  sbfconv3d_joint@skeleton_scale_body: {components: [skeleton, scale, body]}
  sbfconv3d_joint@skeleton_scale_flow: {components: [skeleton, scale, flow]}
