"""Each ABI's headers against their frozen copies, which hold the types, and against its pins, which hold the numbers.

To add to an ABI: raise its minor version, pin what is new, and copy the headers to a folder named for that version.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TODAY = HERE.parents[1] / "plugin_api/include"
STRUCT = r"typedef struct (\w+) \{(.*?)\} \1;"


@dataclass(frozen=True)
class Kind:
    headers: tuple
    macro: str  # how the names of its version's constants start
    folder: str  # how those of its frozen copies do
    pins: str


FORMATS = Kind(("plugin.h", "extensions.h"), "CAIRN_ABI", "", "pins.h")
STORAGE = Kind(("storage.h",), "CAIRN_STORAGE_ABI", "storage-", "storage_pins.h")
FROZEN = [(kind, folder) for kind in (FORMATS, STORAGE) for folder in sorted(HERE.glob(f"{kind.folder}[0-9]*.[0-9]*"))]
for_each_kind = pytest.mark.parametrize("kind", [FORMATS, STORAGE], ids=["formats", "storage"])


class Abi:
    def __init__(self, kind, folder):
        text = "".join((folder / "cairn" / name).read_text() for name in kind.headers)
        text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
        self.constants = dict(
            re.findall(r"#define (CAIRN_\w+) +(\S+)", text) + re.findall(r"(CAIRN_\w+) = (\w+)", text)
        )
        self.code = " ".join(text.split())
        self.structs = {name: body.split(";")[:-1] for name, body in re.findall(STRUCT, self.code)}
        self.others = set(re.findall(r"typedef [^;{]*;|[^;]*cairn_\w+_entry[^;]*;", self.code))
        self.version = ".".join(self.constants[f"{kind.macro}_{part}"] for part in ("MAJOR", "MINOR"))

    def fields(self):
        for struct, fields in self.structs.items():
            for field in fields:
                yield struct, (re.search(r"\(\*(\w+)\)", field) or re.search(r"(\w+)(\[\d+\])?$", field))[1]


def pinned(kind, pattern):
    return set(re.findall(rf"^{pattern},", (HERE / kind.pins).read_text(), flags=re.M))


@for_each_kind
def test_only_comments_differ_from_the_frozen_copy_of_this_version(kind):
    today = Abi(kind, TODAY)
    assert today.code == Abi(kind, HERE / f"{kind.folder}{today.version}").code


@pytest.mark.parametrize(("kind", "folder"), FROZEN, ids=[folder.name for _, folder in FROZEN])
def test_all_that_a_version_declared_still_stands(kind, folder):
    then, today = Abi(kind, folder), Abi(kind, TODAY)
    del then.constants[f"{kind.macro}_MINOR"]
    assert then.constants.items() <= today.constants.items()
    assert then.others <= today.others
    for name, fields in then.structs.items():
        may_grow = fields[0].strip() == "uint32_t size"
        assert today.structs[name][: len(fields) if may_grow else None] == fields


@for_each_kind
def test_every_struct_field_and_constant_is_pinned(kind):
    today = Abi(kind, TODAY)
    assert pinned(kind, r"(?:FIXED|GROWING)\((\w+)") == set(today.structs)
    assert pinned(kind, r"FIELD\((\w+), (\w+)") == set(today.fields())
    assert pinned(kind, r"(?:NUMBER|TEXT)\((\w+)") == set(re.findall(r"\bCAIRN_\w+\b(?<!_H)", today.code))
