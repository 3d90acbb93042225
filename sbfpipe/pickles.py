"""Other people's pickles and checkpoints, loaded without running code from them."""

import io
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from sbfpipe.errors import SbfpipeError

# What NumPy's own pickles call, as its __reduce__ methods give it: the homes have moved over time.
_NUMPY = {
    "ndarray": np.ndarray,
    "dtype": np.dtype,
    "_reconstruct": np.zeros(1).__reduce__()[0],
    "scalar": np.float64().__reduce__()[0],
    "_frombuffer": np.zeros(1).__reduce_ex__(5)[0],
}
_NUMPY_HOMES = re.compile(r"numpy(\._?core\.(multiarray|numeric))?")
_PLAIN = {
    "collections.OrderedDict", "_codecs.encode",
    *(f"{home}.{name}" for home in ("builtins", "__builtin__") for name in ("set", "bytes")),
}  # fmt: skip
_STORED_TYPES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16",
    "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
    "Bool": "bool",
}  # fmt: skip
_LEGACY_MARK = 0x1950A86A20F9469CFC6C

# mmengine's checkpoints hold its training log, as objects.
_MMENGINES_LOG = ("mmengine.logging.history_buffer.HistoryBuffer", "builtins.getattr")


class _Ignored:
    def __init__(self, *arguments: object) -> None:
        pass


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in _NUMPY and _NUMPY_HOMES.fullmatch(module):
            return _NUMPY[name]
        if stand_in := _TORCH.get(f"{module}.{name}"):
            return stand_in
        if f"{module}.{name}" not in _PLAIN:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which could run code")
        return super().find_class(module, name)


class _LegacyUnpickler(_PlainUnpickler):
    """Its tensors are views of `storages`, whose values follow the pickle."""

    def __init__(self, stream: IO[bytes], most_bytes: int) -> None:
        super().__init__(stream, encoding="latin1")
        self.storages: dict[str, Any] = {}
        self._bytes_left = most_bytes

    def persistent_load(self, saved: Any) -> Any:
        import torch

        kind, type_name, key, _device, count, view = saved
        if kind != "storage" or view or type_name not in _STORED_TYPES.values():
            raise pickle.UnpicklingError("it holds more than plain tensors")
        if key not in self.storages:
            dtype = getattr(torch, type_name)
            self._bytes_left -= count * dtype.itemsize
            if self._bytes_left < 0:
                raise EOFError("it is cut short")
            self.storages[key] = torch.zeros(count, dtype=dtype)
        return self.storages[key]


def _load_legacy(content: bytes) -> Any:
    """`torch.save`'s format before 1.6, which PyTorch itself only reads without limits. Published
    checkpoints have it, and so has every pickled tensor."""
    import torch

    stream = io.BytesIO(content)
    if _PlainUnpickler(stream).load() != _LEGACY_MARK:
        raise ValueError("it was not written by torch.save")
    for _ in ("version", "system"):
        _PlainUnpickler(stream).load()
    unpickler = _LegacyUnpickler(stream, len(content))
    loaded, order = unpickler.load(), _PlainUnpickler(stream).load()
    if sorted(order) != sorted(unpickler.storages):
        raise ValueError("its list of tensors is damaged")
    for storage in map(unpickler.storages.__getitem__, order):
        count, target = len(storage).to_bytes(8, "little"), storage.view(torch.uint8).numpy()
        if stream.read(8) != count or stream.readinto(target.data) != len(target):
            raise EOFError("it is cut short")
    return loaded


_TORCH: dict[str, Any] = {
    "torch.storage._load_from_bytes": _load_legacy,
    "torch._utils._rebuild_tensor_v2": (
        lambda storage, offset, size, stride, *_: storage.as_strided(size, stride, offset)
    ),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    **{f"torch.{name}Storage": dtype for name, dtype in _STORED_TYPES.items()},
}


def unpickle(stream: IO[bytes], file: Path) -> Any:
    try:
        return _PlainUnpickler(stream, encoding="latin1").load()  # as Python 2 stored arrays
    except Exception as error:  # a damaged pickle can raise anything
        raise SbfpipeError(
            f"{file} is refused: {_first_line(error)}. It must be a whole pickle of plain data "
            "and arrays. Fetch it again, or save it with only lists, dictionaries and arrays."
        ) from error


def read_pickle(file: Path) -> Any:
    try:
        with file.open("rb") as stream:
            return unpickle(stream, file)
    except OSError as error:
        raise SbfpipeError(f"{file} cannot be read ({error.strerror}). Check its path.") from error


def _load_zipped(file: Path) -> Any:
    import torch

    with zipfile.ZipFile(file) as archive:  # PyTorch does not look at the checksums
        if damaged := archive.testzip():
            raise ValueError(f"its part {damaged} is damaged")
    # Trainers store their best loss beside the weights, as a NumPy number.
    numbers = [type(np.dtype(code)) for code in np.typecodes["AllInteger"] + "efd?"]
    homes = ("numpy", "numpy.core.multiarray", "numpy._core.multiarray")
    allowed: list[Any] = [(it, f"{home}.{name}") for name, it in _NUMPY.items() for home in homes]
    allowed += [(_Ignored, name) for name in _MMENGINES_LOG]
    with torch.serialization.safe_globals(allowed + numbers):
        return torch.load(file, map_location="cpu", weights_only=True)


def read_state_dict(file: Path) -> dict[str, Any]:
    """The tensors of a `torch.save` file, bare or wrapped, without DataParallel's prefix."""
    import torch

    try:
        is_zipped = zipfile.is_zipfile(file)
        content = _load_zipped(file) if is_zipped else _load_legacy(file.read_bytes())
    except Exception as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"it names {named[1]}, which could run code" if named else _first_line(error)
        raise SbfpipeError(
            f"{file} is refused: {cause}. It must be a whole PyTorch checkpoint of plain data and "
            "tensors. Fetch it again, or save its state_dict alone."
        ) from error
    for wrapper in ("state_dict", "model_pos"):
        content = content.get(wrapper, content) if isinstance(content, Mapping) else content
    if not (isinstance(content, Mapping) and all(map(torch.is_tensor, content.values()))):
        raise SbfpipeError(f"{file} holds no state_dict. Give a network's checkpoint.")
    return OrderedDict((str(key).removeprefix("module."), value) for key, value in content.items())


def _first_line(error: Exception) -> str:
    return re.split(r"\n|\. ", str(error))[0].rstrip(".") or type(error).__name__
