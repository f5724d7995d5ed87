"""What the wheel's file holds."""

import email
import re
import subprocess
import zipfile

import pytest

# What every Linux has, and auditwheel therefore leaves out.
SYSTEM_LIBRARY = r"ld-linux.*|lib(c|dl|m|pthread|rt|z|gcc_s|stdc\+\+)\.so\.\d"


@pytest.fixture(scope="module")
def wheel(repository):
    (only,) = (repository / "build/wheel").iterdir()
    return only


@pytest.fixture(scope="module")
def unpacked(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def info(unpacked):
    (only,) = unpacked.glob("*.dist-info")
    return only


def output_of(*arguments):
    return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout


def binaries_in(folder):
    found = [file for file in folder.rglob("*") if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    assert folder / "cairn/_core.abi3.so" in found
    return found


def test_it_is_named_for_the_projects_version_and_the_stable_abi(wheel, repository):
    version = re.search(r"project\(cairn VERSION (\S+)", (repository / "CMakeLists.txt").read_text())[1]
    assert wheel.name == f"cairn_checkpoint-{version}-cp310-abi3-manylinux_2_28_x86_64.whl"


def test_it_is_under_25_mb(wheel):
    assert wheel.stat().st_size < 25_000_000


def test_auditwheel_finds_that_it_needs_no_more_than_its_tag_says(wheel, toolchain):
    verdict = " ".join(output_of(toolchain / "bin/auditwheel", "show", wheel).split())
    glibc = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_x86_64"', verdict)
    assert glibc, verdict
    assert int(glibc[1]) <= 28


def test_it_asks_for_pytorch_and_three_small_packages(info):
    metadata = email.message_from_string((info / "METADATA").read_text())
    always = [line for line in metadata.get_all("Requires-Dist") if "extra ==" not in line]
    assert {re.match(r"[\w-]+", line)[0] for line in always} == {"nanobind-backend", "numpy", "tomli-w", "torch"}
    assert set(metadata.get_all("Provides-Extra")) == {"lightning", "transformers"}


def test_it_holds_the_package_with_its_types_and_the_plugins_and_nothing_else(unpacked, repository):
    source = repository / "host/python/cairn"
    expected = {file.name for file in source.iterdir() if file.is_file()} | {"py.typed", "_core.pyi"}
    assert {file.name for file in (unpacked / "cairn").iterdir()} == expected | {"_core.abi3.so", "cairn", "plugins"}
    plugins = {f"libcairn_{name}.so" for name in ("ddp_full", "hf_export", "s3", "torch_files", "zero_sharded")}
    assert {file.name for file in (unpacked / "cairn/plugins").iterdir()} == plugins
    tops = {file.name for file in unpacked.iterdir() if file.suffix != ".dist-info"}
    assert tops == {"_cairn_command.py", "cairn", "cairn_checkpoint.libs"}


def test_it_links_neither_libtorch_nor_cuda_and_looks_only_within_itself(unpacked, toolchain):
    bundled = {file.name for file in (unpacked / "cairn_checkpoint.libs").iterdir()}
    assert not [name for name in bundled if re.search("torch|c10|cuda|python", name)]
    for binary in binaries_in(unpacked):
        dynamic = output_of(toolchain / "bin/x86_64-conda-linux-gnu-readelf", "--dynamic", binary)
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            assert needed in bundled or re.fullmatch(SYSTEM_LIBRARY, needed), binary
        for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic):
            assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), binary


def test_the_module_holds_the_cuda_runtime(unpacked):
    # The runtime looks for the driver by this name.
    assert b"libcuda.so.1" in (unpacked / "cairn/_core.abi3.so").read_bytes()


def test_the_module_and_the_plugins_export_only_their_entry_points(unpacked, toolchain):
    nm = toolchain / "bin/x86_64-conda-linux-gnu-nm", "--dynamic", "--defined-only", "--just-symbols"
    exported = {name for file in (unpacked / "cairn").rglob("*.so") for name in output_of(*nm, file).split()}
    assert exported == {"PyInit__core", "cairn_plugin_entry", "cairn_storage_entry"}


def licence_of(package, info):
    files = [file for file in (info / "licenses" / package).rglob("*") if file.is_file()]
    return " ".join(" ".join(file.read_text(errors="replace") for file in files).split())


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ("cli11", "University of Cincinnati"),
        ("cuda-cudart-static_linux-64", "NVIDIA"),
        ("fmt", "Victor Zverovich"),
        ("libboost-headers", "Boost Software License"),
        ("libhwy", "Apache License"),
        ("libstdcxx", "GCC RUNTIME LIBRARY EXCEPTION"),
        ("libstdcxx", "GNU GENERAL PUBLIC LICENSE"),
        ("nanobind", "Wenzel Jakob"),
        ("nlohmann_json", "Niels Lohmann"),
        ("spdlog", "Gabi Melman"),
        ("tomlplusplus", "Mark Gillard"),
        ("xxhash", "Yann Collet"),
    ],
)
def test_it_has_the_licence_of_the_code_that_is_compiled_in(package, words, info):
    assert words in licence_of(package, info)


def test_it_has_the_licence_of_each_bundled_library(unpacked, info):
    names = [re.match(r"lib(.*)-[0-9a-f]{8}\.so", file.name)[1] for file in unpacked.glob("*.libs/*")]
    assert "aws-c-s3" in names
    for name in names:
        package = {"bz2": "bzip2", "crypto": "openssl", "deflate": "libdeflate", "zip": "libzip"}.get(name, name)
        assert "copyright" in licence_of(package, info).lower(), name
