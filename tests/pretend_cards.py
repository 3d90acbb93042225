"""An nvidia-smi that lists cards which are not there."""

import os
import uuid


def pretend_cards(folder, count):
    """Returns their UUIDs, and a PATH with which they are found."""
    uuids = [f"GPU-{uuid.uuid4()}" for _ in range(count)]
    tool = folder / "bin" / "nvidia-smi"
    tool.parent.mkdir(parents=True, exist_ok=True)
    tool.write_text("#!/bin/sh\n" + "".join(f"echo {each}\n" for each in uuids))
    tool.chmod(0o755)
    return uuids, f"{tool.parent}{os.pathsep}{os.environ['PATH']}"
