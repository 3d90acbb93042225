"""Keypoints that the user brings for their videos, in place of the pose stage."""
