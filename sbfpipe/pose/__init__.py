"""Person detection, pose estimation and tracking."""
