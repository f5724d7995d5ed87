"""The files that make the export of a transformers model a complete folder."""

import copy
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cairn import _core
from cairn._log import logger

Files = dict[str, bytes]

SOURCE_FILES = "_cairn_source_files"
"""The attribute in which a model from `cairn.from_pretrained` keeps the files that came with it."""


class ModelFiles:
    """Attaches the tracked models' files. Only rank 0's are stored, so the other ranks do not look for any."""

    def __init__(self, session: _core.Session, rank: int) -> None:
        self._session, self._rank = session, rank
        self._transformers_models: dict[str, Any] = {}
        self._attached: set[tuple[str, str]] = set()
        self._without_tokenizer: set[str] = set()

    def add_model(self, name: str, model: object, tokenizer: object) -> None:
        if self._rank != 0:
            return
        if tokenizer is not None:
            for file_name, contents in _files_saved_by(tokenizer).items():
                self._session.attach(name, file_name, contents, nested=True)
        if not _is_transformers_model(model):
            return
        self._transformers_models[name] = model
        if tokenizer is None:
            files = _source_files(model)
            for file_name, contents in files.items():
                self._session.inherit(name, file_name, contents)
            if not files and self._session.exports_own_tokenizer:
                self._without_tokenizer.add(name)

    def attach(self, model: str, file_name: str, contents: bytes) -> None:
        self._session.attach(model, file_name, contents, nested=False)
        self._attached.add((model, file_name))
        if _prepares_input(file_name):
            self._without_tokenizer.discard(model)

    def attach_configs(self) -> None:
        """This waits for the resume, since a model's config may change after `track`."""
        for name, model in self._transformers_models.items():
            for file_name, contents in _config_files(model).items():
                if (name, file_name) not in self._attached:
                    self._session.attach(name, file_name, contents, nested=False)

    def note_load(self) -> None:
        """What was loaded may have brought a tokenizer."""
        self._without_tokenizer.clear()

    def warn_of_missing_tokenizers(self) -> None:
        while self._without_tokenizer:
            name = self._without_tokenizer.pop()
            logger.warning("the exports of '%s' will have no tokenizer. Pass tokenizer= to track().", name)


def _is_transformers_model(module: object) -> bool:
    modeling = sys.modules.get("transformers.modeling_utils")
    return modeling is not None and isinstance(module, modeling.PreTrainedModel)


def _config_files(model: Any) -> Files:
    """As `save_pretrained` would write them."""
    config = copy.deepcopy(model.config)
    # FSDP2 gives a model a class of its own making.
    config.architectures = [
        next(kind for kind in type(model).__mro__ if not kind.__module__.startswith("torch.")).__name__
    ]
    setattr(config, "dtype" if hasattr(config, "dtype") else "torch_dtype", str(model.dtype).removeprefix("torch."))
    files = {"config.json": config.to_json_string().encode()}
    if model.can_generate() and model.generation_config is not None:
        files["generation_config.json"] = model.generation_config.to_json_string().encode()
    return files


def _files_saved_by(tokenizer: Any) -> Files:
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        return _read(Path(folder), lambda name: True)


def _source_files(model: Any) -> Files:
    """The tokenizer and the processor that lie where the model was loaded from. Nothing is downloaded."""
    if hasattr(model, SOURCE_FILES):
        files: Files = getattr(model, SOURCE_FILES)
        return {name: contents for name, contents in files.items() if _prepares_input(name)}
    folder = _source_folder(model.config)
    return _read(folder, _prepares_input) if folder else {}


def _prepares_input(name: str) -> bool:
    return _core.is_tokenizer_file(name) or _core.is_processor_file(name)


def _source_folder(config: Any) -> Path | None:
    import huggingface_hub

    source = config.name_or_path
    if not source:
        return None
    if Path(source).is_dir():
        return Path(source)
    try:
        cached = huggingface_hub.try_to_load_from_cache(
            source, "config.json", revision=getattr(config, "_commit_hash", None)
        )
    except ValueError:  # a folder that is gone, whose path is no name of a repository
        return None
    return Path(cached).parent if isinstance(cached, str) else None


def _read(folder: Path, is_wanted: Callable[[str], bool]) -> Files:
    files = {file.relative_to(folder).as_posix(): file for pattern in ("*", "*/*") for file in folder.glob(pattern)}
    return {name: file.read_bytes() for name, file in files.items() if is_wanted(name) and file.is_file()}
