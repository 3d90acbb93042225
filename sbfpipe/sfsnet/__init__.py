"""SFSNet: Scale-Body-Flow maps from frames and flow (SBF paper, section 4)."""
