"""What the tests of PyTorch's files share."""

import shutil
import zipfile

import torch
from safetensors.torch import load_file


def assert_same_bits(found, expected):
    assert sorted(found) == sorted(expected)
    for name, tensor in expected.items():
        assert (found[name].dtype, found[name].shape) == (tensor.dtype, tensor.shape), name
        assert bits_of(found[name]) == bits_of(tensor), name


def bits_of(tensor):
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return (
        bytes(dense.untyped_storage()) if dense.numel() < 1000 else dense.view(-1).view(torch.uint8).numpy().tobytes()
    )


def converted(cairn, source, file="model.safetensors"):
    """The tensors in one file of the Hugging Face folder, "out", that `convert` makes."""
    shutil.rmtree(cairn.folder / "out", ignore_errors=True)
    cairn.run("convert", source, "out", "--plugin=hf_export", "--option=compression=none")
    return load_file(cairn.folder / "out" / file)


def refusal(cairn, source, status):
    shutil.rmtree(cairn.folder / "out", ignore_errors=True)
    log = cairn.log_of("convert", source, "out", "--plugin=hf_export", status=status)
    assert not (cairn.folder / "out").exists()
    return log


def repack(file, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    """Writes an archive again as a zip tool would, with new CRCs."""
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in entries.items():
            archive.writestr(name, change(name.partition("/")[2], data))


def flip_bit_of(file, tensor, byte=0):
    data = bytearray(file.read_bytes())
    data[data.index(bits_of(tensor)) + byte] ^= 1
    file.write_bytes(data)
