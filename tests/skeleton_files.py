"""Skeleton data as its owners store it, written without the package."""

import pickle

import numpy as np

POSE = np.random.default_rng(0).uniform(150, 300, (17, 2))


def moving(action, seed, frames=12):
    """(1, T, 17, 2): the arms move down, sideways or up."""
    joints = POSE + np.random.default_rng(seed).normal(0, 2, (1, frames, 17, 2))
    direction = [(0, 1), (1, 0), (0, -1)][action % 3]
    joints[0, :, 7:11] += 8 * np.arange(frames)[:, None, None] * direction
    return joints.round(2)


def uav_name(subject, action, take=0):
    return f"P{subject:03}S00G10B10H10UC022000LC021000A{action:03}R{take}_08241716.txt"


def nested_text(frames):
    """Each frame is a list of (body id, (joints, fields))."""
    lines = [len(frames)]
    for bodies in frames:
        lines.append(len(bodies))
        for body_id, joints in bodies:
            lines += [f"{body_id} 0 0 0 0 0 0 0 0 2", len(joints)]
            lines += [" ".join(map(str, joint)) for joint in joints.tolist()]
    return "".join(f"{line}\n" for line in lines)


def uav_text(keypoints):
    return nested_text([list(enumerate(frame)) for frame in keypoints.swapaxes(0, 1)])


def write_uav_human(folder, subjects, actions):
    folder.mkdir(parents=True, exist_ok=True)
    for subject in subjects:
        for action in actions:
            text = uav_text(moving(action, subject))
            (folder / uav_name(subject, action)).write_text(text)
    return folder


def annotation(name, label, keypoints, **more):
    return {
        "frame_dir": name,
        "label": label,
        "img_shape": (480, 640),
        "total_frames": keypoints.shape[1],
        "keypoint": keypoints.astype(np.float16),
        "keypoint_score": np.full(keypoints.shape[:3], 0.75, np.float16),
        **more,
    }


def write_pickle(file, content, protocol=4):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(pickle.dumps(content, protocol))
    return file


def write_pyskl(file, classes=3, takes=6):
    """The last two takes of each class are for testing."""
    clips = {f"c{label}t{take}": (label, take) for label in range(classes) for take in range(takes)}
    split = {
        "xsub_train": [name for name, (_, take) in clips.items() if take < takes - 2],
        "xsub_val": [name for name, (_, take) in clips.items() if take >= takes - 2],
    }
    records = [annotation(name, key[0], moving(*key)) for name, key in clips.items()]
    return write_pickle(file, {"split": split, "annotations": records})
