import os

import numpy as np
import pytest
import torch
from skeleton_files import write_pickle

from sbfpipe.datasets.load import load_table
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.peer_scores import RowOrder, read_peer_scores
from sbfpipe.pickles import read_pickle, read_state_dict
from sbfpipe.settings.load import load_settings


class MakesAFolder:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


class SavedInsideAStorage:
    def __init__(self, content):
        self.content = content

    def __reduce__(self):
        return torch.storage._load_from_bytes, (self.content,)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_plain_data_and_arrays_load_in_every_protocol(tmp_path, protocol):
    content = {"a": [np.arange(3, dtype=np.float16), np.int64(4), "é", (1.5, None)], "b": {1}}
    np.testing.assert_equal(read_pickle(write_pickle(tmp_path / "a", content, protocol)), content)


def test_no_reader_runs_what_a_pickle_names(tmp_path):
    trap = MakesAFolder(tmp_path / "made")
    plain = write_pickle(tmp_path / "a.pkl", {"annotations": [trap]})
    np.savez(tmp_path / "V1.npz", x_train=np.array([trap]), y_train=[0])
    torch.save({"fc.bias": trap}, tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    nested = write_pickle(tmp_path / "b.pkl", SavedInsideAStorage((tmp_path / "a.pt").read_bytes()))
    for attempt in (
        lambda: load_table(load_settings({"data": plain})),
        lambda: load_table(load_settings({"data": tmp_path / "V1.npz"})),
        lambda: read_peer_scores(plain, RowOrder()),
        lambda: read_state_dict(tmp_path / "a.pt"),
    ):
        with pytest.raises(SbfpipeError, match=r"is refused: it names \w+\.mkdir"):
            attempt()
    with pytest.raises(SbfpipeError, match=r"b\.pkl is refused"):
        read_pickle(nested)
    assert not trap.folder.exists()


def test_a_cut_pickle_is_named(tmp_path):
    file = write_pickle(tmp_path / "cut.pkl", [np.zeros(100)])
    file.write_bytes(file.read_bytes()[:300])
    with pytest.raises(SbfpipeError, match=r"cut\.pkl is refused: .*truncated"):
        read_pickle(file)


def test_a_checkpoint_from_before_pytorch_1_6_loads_whole_or_is_refused(tmp_path):
    shared, file = torch.arange(24.0).view(4, 6), tmp_path / "old.pth"
    state = {
        "turned": shared.T,
        "part": shared[1:, 2::2],
        "parameter": torch.nn.Parameter(torch.ones(3)),
        "count": torch.tensor(7),
        "short": torch.tensor([1.5, -2], dtype=torch.bfloat16),
        "empty": torch.zeros(0, 3),
    }
    saved = {"meta": {"best": np.float64(0.5)}, "state_dict": state}
    torch.save(saved, file, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_state_dict(file), state, rtol=0, atol=0)
    whole = file.read_bytes()
    for length in range(0, len(whole), 7):
        file.write_bytes(whole[:length])
        with pytest.raises(SbfpipeError, match=r"old\.pth is refused"):
            read_state_dict(file)
