"""The ABI's headers against their frozen copies, which hold the types, and against pins.h, which holds the numbers.

To add to the ABI: raise CAIRN_ABI_MINOR, pin what is new, and copy the headers to a folder named for that version.
"""

import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TODAY = HERE.parents[1] / "plugin_api/include"
STRUCT = r"typedef struct (\w+) \{(.*?)\} \1;"


class Abi:
    def __init__(self, folder):
        text = "".join((folder / "cairn" / name).read_text() for name in ("plugin.h", "extensions.h"))
        text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
        self.constants = dict(
            re.findall(r"#define (CAIRN_\w+) +(\S+)", text) + re.findall(r"(CAIRN_\w+) = (\w+)", text)
        )
        self.code = " ".join(text.split())
        self.structs = {name: body.split(";")[:-1] for name, body in re.findall(STRUCT, self.code)}
        self.others = set(re.findall(r"typedef [^;{]*;|[^;]*cairn_plugin_entry[^;]*;", self.code))
        self.version = "{CAIRN_ABI_MAJOR}.{CAIRN_ABI_MINOR}".format(**self.constants)

    def fields(self):
        for struct, fields in self.structs.items():
            for field in fields:
                yield struct, (re.search(r"\(\*(\w+)\)", field) or re.search(r"(\w+)(\[\d+\])?$", field))[1]


def pinned(pattern):
    return set(re.findall(rf"^{pattern},", (HERE / "pins.h").read_text(), flags=re.M))


def test_only_comments_differ_from_the_frozen_copy_of_this_version():
    today = Abi(TODAY)
    assert today.code == Abi(HERE / today.version).code


@pytest.mark.parametrize("folder", sorted(HERE.glob("[0-9]*.[0-9]*")), ids=lambda folder: folder.name)
def test_all_that_a_version_declared_still_stands(folder):
    then, today = Abi(folder), Abi(TODAY)
    del then.constants["CAIRN_ABI_MINOR"]
    assert then.constants.items() <= today.constants.items()
    assert then.others <= today.others
    for name, fields in then.structs.items():
        may_grow = fields[0].strip() == "uint32_t size"
        assert today.structs[name][: len(fields) if may_grow else None] == fields


def test_every_struct_field_and_constant_is_pinned():
    today = Abi(TODAY)
    assert pinned(r"(?:FIXED|GROWING)\((\w+)") == set(today.structs)
    assert pinned(r"FIELD\((\w+), (\w+)") == set(today.fields())
    assert pinned(r"(?:NUMBER|TEXT)\((\w+)") == set(re.findall(r"\bCAIRN_\w+\b(?<!_H)", today.code))
