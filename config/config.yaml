# Every setting, with its default. A preset and then your own changes are laid over this file.

data: null             # class folders, a manifest or a benchmark's folder; null runs the synthetic demo
dataset: null          # a benchmark of docs/datasets.md, or folders; null tells them by their files
keypoints: null        # your own for the videos, in place of `pose`: a pickle, or JSON
fps: null              # frames are dropped or repeated to give this rate; null keeps each video's
layout: null           # of the joints in `keypoints`, an .npz or a pickle; null goes by their number
layouts: {}            # your own: {name: {joints: [...], parents: [...]}}
out: null              # null is results/<name of the data>
cache: null            # one to share: another run's output folder, or a folder of its own
cache_read_only: false # what that cache lacks then goes into this run's own, as when you may not write there
preset: lite
splits: null           # which of the data's splits to run; null is all of them
streams: [sbfconv3d_joint, sbfconv3d_limb, poseconv3d_joint, ctrgcn_joint, ctrgcn_bone, mstgcn_joint, mstgcn_bone]
per_stream: {}         # changes to a stream's section: {ctrgcn_bone: {frames: 32}, split1/mixgcn: ...}
checkpoint: null       # the streams' trained weights, HDBN's, pyskl's or a run's: a file or a folder
finetune: false        # train on from the checkpoint; false only evaluates it
folds: null            # K, or groups for one fold a group: cross-validation in place of the data's splits
seed: 0                # of the splits that are made here and of the recognisers; never re-extracts
test_share: 0.2        # of the clips, where the data has no split of its own
validation_share: 0.15 # of the training clips, held out to calibrate fusion, where none is marked val
max_clip_seconds: 1800 # a longer clip is recorded as unreadable
decoder_timeout: 60    # and so is one whose next frame takes this many seconds, twice
device: auto           # auto, cpu or cuda
stream_devices: 1      # the GPUs that train one stream together; with device=cpu, processes
jobs_per_card: 1       # up to 16 jobs share each GPU of this machine; for small networks
precision: auto        # auto (bfloat16 where the hardware has it), float32 or bfloat16
compile: false         # train the streams through torch.compile; it needs a C++ compiler

region: subjects       # what the maps cover: one square a clip around its people, or the whole frame

pose:
  estimator: blazepose     # or hrnet (HRNet-W32), or mmpose
  weights: null            # a checkpoint's path or URL, or BlazePose's folder; null downloads them
  config: null             # for mmpose: a top-down config's file, or its name there; null is RTMPose-m
  environment: null        # for mmpose: its virtual environment; null is the one of `make mmpose`
  detector: facebook/detr-resnet-50  # a transformers model (name or folder), or blazepose for its own
  detector_size: 320       # the detector sees about this many pixels squared; raise it for small people
  detector_threshold: 0.7
  detect_every: 30         # frames between BlazePose's looks for newcomers; the others look in all
  max_persons: 2           # kept for each frame
  min_relative_size: 0.5   # anybody smaller than this share of the largest person is a bystander

flow:
  method: dis          # or smurf, or raft (torchvision's, trained with labels)
  weights: null        # a path or URL; null trains SMURF on your videos, or downloads RAFT's
  size: null           # the crop is shrunk to this side for the flow; null keeps input_size
  iterations: 12       # of SMURF and RAFT
  background: camera   # its pan, zoom and roll at the crop's edge; the median there; or Eq. 2's mean
  floor: 0.002         # a frame is still if nothing in it moves by this share of the crop's side
  ceiling: 0.02        # faster motion counts as this, and so hides no slower one; null is Eq. 3

smurf:                 # its training, by its paper's schedule; examples/smurf_cpu.yaml is a short one
  seed: 0
  max_frames: 24000    # drawn from the training clips
  frame_side: 512      # larger frames are shrunk to this longer side
  crop_size: 256
  max_shift: 16        # pixels between the two frames' crops, as if the camera moved
  iterations: 12
  warmup_steps: 1000   # on blurred frames, before the steps proper
  steps: 75000
  batch_size: 8
  learning_rate: 0.0002
  occlusion: range_map # or forward_backward
  smoothness_order: 1  # or 2
  smoothness_weight: 2.5
  self_supervision_weight: 0.3
  self_supervision_from: 0.417  # share of the steps
  multi_frame:         # the second phase; 0 steps leave it out
    steps: 30000
    max_frames: 6000   # labelled with inpainted flow
    fit_steps: 2000    # of each frame's inpainting network

sfsnet:
  checkpoint: null     # an sfsnet.safetensors of an earlier run; it brings its own `network` section
  network:
    # hrnet_w32, litehrnet18 or litehrnet30; or, by name or folder, a timm model with strides 4 to
    # 16, or a DETR, whose ResNet knows people already and is not trained further
    image_backbone: facebook/detr-resnet-50
    flow_backbone: two_layers  # or litehrnet18
    dropout: 0               # in the heads
    crop_size: 256           # H and W; the maps are a quarter of this
    input_size: 128          # the side at which the backbones and the flow see the crop
    subdivision_steps: 1     # each doubles the grid, which starts at input_size / 4
    subdivision_points: 512  # the least certain cells that each step predicts again
  backbone_weights: null  # of the first three: a path, a URL or scratch; null downloads mmpose's
  flow_data: null      # videos to train the flow branch on (the paper: J-HMDB); null is your own
  image_data: null     # COCO's folder, for scale and body; null is your videos and their skeletons
  body_labels: outlines  # on your videos: BlazePose's masks; or bones, as in the paper
  seed: 0
  max_frames: 4000     # drawn from the training clips; the flow branch takes a quarter as many
  image_training:      # scale and body heads, Eq. 10
    epochs: 6
    min_steps: 1000    # a small data set gets more epochs, until it has had this many steps
    batch_size: 16
    optimiser: adamw   # or muon, sgd or nesterov, with momentum 0.9
    learning_rate: 0.005   # the peak; it then follows a cosine to zero
    weight_decay: 0.01
    warmup: 0.05       # share of the steps
    clip_gradients: 5  # the largest L2 norm, or null
    milestones: []     # epochs from which the rate is a tenth; they replace the cosine and warmup
    warmup_epochs: 0   # with milestones: the rate rises in this many equal steps
    warmup_steps: 0    # with milestones: or it rises over this many steps
    halving: 0         # in place of the cosine: the rate halves five times in this last share
  flow_training:
    epochs: 1
    min_steps: 200
    batch_size: 16
    optimiser: adamw
    learning_rate: 0.005
    weight_decay: 0.01
    warmup: 0.05
    clip_gradients: 5

conv3d:                # the sbfconv3d_* and poseconv3d_* streams
  network: slim        # or factored, compact, slowonly_r50, slowonly_r50_346, c3d_s, x3d_s
  frames: 12
  train_size: 36
  test_size: 40
  sigma: 0.6           # of heatmaps and of the maps' smoothing, in cells of that grid
  mu: 0.1              # weight of the scale maps, Eq. 4
  components: [skeleton, scale, body, flow]  # what the sbfconv3d_* streams see
  body_flow_weight: 0.25  # 1 in the paper; at that, these dense maps drown the sparse heatmaps
  skeleton_dropout: 0.25  # share of the sbfconv3d_* streams' training examples with the maps alone
  map_dropout: 0.2     # and, in the others, the chance that each kind of map is left out
  mirror: true         # in training and testing; false where classes differ by left and right
  test_clips: 5
  label_smoothing: 0.1
  refit: 0.3           # share of the schedule to run again with the held-out training clips, once scored
  training:
    epochs: 40
    min_steps: 400
    batch_size: 16
    optimiser: muon
    learning_rate: 0.012
    weight_decay: 0.4  # of the convolutions; Muon gives the other weights at most 0.05
    warmup: 0.15
    clip_gradients: 40

lifter:                # MotionBERT, for the streams that end in 3d
  model: lite          # or full
  weights: null        # its best_epoch.bin; null downloads it
  procedure: motionbert  # or hdbn, the release's, which gives it COCO's joint order unconverted

gcn: &skeleton_streams # the ctrgcn_*, tdgcn_* and mstgcn_* streams
  widths: [48, 48, 96, 96]  # one block each, halving time where the width changes
  frames: 16
  persons: 2           # the most that a network sees
  drop_bystanders: true  # only the main person, unless some class mostly shows two
  skip_empty_persons: true  # false is the published network, which averages over empty slots too
  feeder: standard     # or hdbn, the release's: raw coordinates, no scores, only crops in time
  mirror: true         # in training and testing; false where classes differ by left and right
  graph: null          # a layout to take edges and bones from; null is the skeletons' own
  test_clips: 5
  label_smoothing: 0.1
  refit: 0.3
  training:
    epochs: 70
    min_steps: 400
    batch_size: 16
    optimiser: adamw
    learning_rate: 0.004
    weight_decay: 0.05
    warmup: 0.15
    clip_gradients: 40
    milestones: []
    warmup_epochs: 0

mixformer:             # the mixformer_* streams: the same keys and defaults, but for
  <<: *skeleton_streams
  widths: [40, 40, 80, 80]

fusion:
  method: calibrated   # or equal, fixed, or published (HDBN's, for UAV-Human)
  weights: {}          # for fixed, by stream or set: {ctrgcn_joint: 2, mixformer: 1}

breakdowns: null       # manifest columns to give accuracy by; null is all with up to 20 values
ntu_views:             # the column `view` of clips with NTU's names, by camera and replication
  {C001: 45 degrees, C002R001: side, C002R002: front, C003R001: front, C003R002: side}

demo:                  # the synthetic data set: 8 actions x subjects x takes
  seed: 0
  subjects: 6
  takes: 3
