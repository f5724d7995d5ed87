"""Checks that dependencies point one way. Run it as `check_layers.py REPOSITORY`; it prints each violation."""

import graphlib
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Each layer, and the layers directly below it. It may include those, and whatever they may include.
LAYERS: dict[str, list[str]] = {
    "plugin_api": [],
    "plugins": ["plugin_api"],
    "host/core": ["plugin_api"],
    "host/tools": ["host/core"],
    "host/cuda": ["host/core"],
    "host/torch": ["host/cuda"],
    "host/python": ["host/cuda"],
    "host/trainer": ["host/tools", "host/torch"],
    "host/cli": ["host/trainer"],
    "host/examples": ["host/torch"],
}

# The folders of host/core, from the bottom up. A folder may include itself and those in earlier rows.
CORE_ROWS: list[list[str]] = [
    ["include"],
    ["base"],
    ["config"],
    ["state"],
    ["group"],
    ["store"],
    ["plugin"],
    ["tracking", "foreign"],
    ["manifest"],
    ["policy"],
    ["repository"],
    ["checkpoint"],
    ["save", "load"],
    ["engine"],
]


@dataclass(frozen=True)
class Ban:
    """No line of code in the files under `folders` may match `pattern`."""

    folders: tuple[str, ...]
    pattern: str
    reason: str
    exempt: tuple[str, ...] = ()


INCLUDE = r'^\s*#\s*include\s*["<]'

BANS = [
    Ban(
        ("plugin_api", "plugins", "host/core", "host/tools", "host/cuda", "host/python", "host/cli"),
        INCLUDE + r"(torch|ATen|c10|caffe2|gloo)/",
        "this layer must build without LibTorch",
    ),
    Ban(
        ("host/core/policy",),
        INCLUDE + r".*\b(store/|base/log\.h)",
        "a policy is a pure function of values, so it neither touches a store nor logs",
    ),
    Ban(
        ("host",),
        INCLUDE + r".*\brepository/(folder|bucket)/",
        "only host/core/repository knows how a folder or a bucket holds checkpoints, so use Repository",
        exempt=("host/core/repository",),
    ),
    Ban(
        ("host/core/checkpoint", "host/core/save", "host/core/load", "host/core/engine", "host/tools", "host/cli"),
        INCLUDE + r".*\bstore/file_system\.h|\bLinks::|(\.|->)resolve\(|\brename\(|read_symlink|canonical\(",
        "code above Repository neither renames nor follows links, so use Store or Repository",
        exempt=("host/tools/conformance",),
    ),
]

SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".hpp"}
CORE_ROW_OF = {folder: row for row, folders in enumerate(CORE_ROWS) for folder in folders}

# The lines of each source file, without comments, by the file's path in the repository.
Sources = dict[str, list[str]]


def read_sources(root: Path) -> Sources:
    tops = {layer.split("/")[0] for layer in LAYERS}
    files = sorted(file for top in tops for file in (root / top).rglob("*") if file.suffix in SOURCE_SUFFIXES)
    return {
        file.relative_to(root).as_posix(): [
            re.sub(r"(^|\s)//.*", "", line) for line in file.read_text(encoding="utf-8").split("\n")
        ]
        for file in files
    }


def is_under(file: str, *folders: str) -> bool:
    return any(file.startswith(folder + "/") for folder in folders)


def layer_of(file: str) -> str:
    """Empty for a file that is in no layer."""
    return next((layer for layer in LAYERS if is_under(file, layer)), "")


def layers_open_to(layer: str) -> set[str]:
    return {layer}.union(*(layers_open_to(below) for below in LAYERS.get(layer, [])))


def core_folder_of(file: str) -> str:
    return file.split("/")[2]


def find_header(sources: Sources, file: str, name: str) -> str | None:
    """The project's file that `file` gets by including `name`. Of several, it is the one in the nearest layer."""
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(file), name))
    if beside in sources:
        return beside
    own = layer_of(file)
    return min(
        (header for header in sources if f"/{header}".endswith(f"/{name}")),
        key=lambda header: (layer_of(header) != own, layer_of(header) not in layers_open_to(own)),
        default=None,
    )


def includes(sources: Sources) -> Iterator[tuple[str, int, str]]:
    """Each include of one of the project's own headers, as the file, the line number and the header."""
    for file, lines in sources.items():
        for number, line in enumerate(lines, 1):
            match = re.match(r'\s*#\s*include\s*(?:"([^"]+)"|<([^>]+/[^>]+)>)', line)
            if match and (header := find_header(sources, file, match[1] or match[2])):
                yield file, number, header


def check_places(sources: Sources) -> Iterator[str]:
    for file in sources:
        if not layer_of(file):
            yield f"{file}: its folder is in no layer. Add it to LAYERS."
        elif layer_of(file) == "host/core" and core_folder_of(file) not in CORE_ROW_OF:
            yield f"{file}: its folder has no place in the core. Add it to CORE_ROWS."


def check_directions(sources: Sources) -> Iterator[str]:
    for file, number, header in includes(sources):
        user, used = layer_of(file), layer_of(header)
        if user and used not in layers_open_to(user):
            yield f"{file}:{number}: {user} may not include {header}"
        elif user == used == "host/core":
            user, used = core_folder_of(file), core_folder_of(header)
            if user != used and CORE_ROW_OF.get(used, -1) >= CORE_ROW_OF.get(user, len(CORE_ROWS)):
                yield f"{file}:{number}: host/core/{user} may not include {header}"


def check_plugin_libraries(sources: Sources) -> Iterator[str]:
    """The folders of plugins/ have no table. Any order will do, as long as there is one."""
    uses: dict[str, dict[str, str]] = defaultdict(dict)
    for file, number, header in includes(sources):
        if layer_of(file) == layer_of(header) == "plugins":
            user, used = file.split("/")[1], header.split("/")[1]
            if user != used:
                uses[user].setdefault(used, f"{file}:{number} includes {header}")
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        steps = [uses[user][used] for used, user in zip(cycle, cycle[1:], strict=False)]
        yield "the folders of plugins/ include each other in a cycle: " + ", and ".join(steps)


def check_bans(sources: Sources) -> Iterator[str]:
    for ban in BANS:
        for file, lines in sources.items():
            if not is_under(file, *ban.folders) or is_under(file, *ban.exempt):
                continue
            for number, line in enumerate(lines, 1):
                if re.search(ban.pattern, line):
                    yield f"{file}:{number}: {ban.reason}: {line.strip()}"


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sources = read_sources(Path(sys.argv[1]))
    if not sources:
        sys.exit(f"{sys.argv[1]} holds none of Cairn's sources. Name the root of the repository.")
    checks = (check_places, check_directions, check_plugin_libraries, check_bans)
    violations = [violation for check in checks for violation in check(sources)]
    for violation in violations:
        print(violation)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
