# Laid over the preset when no data is given.

pose:
  detector: blazepose  # DETR does not take drawn figures for people
  max_persons: 1
