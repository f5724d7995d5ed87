"""Makes a transformers model of any checkpoint or export."""

import json
from typing import Any

from cairn._errors import MismatchError, UsageError
from cairn._model_files import SOURCE_FILES
from cairn._weights import Place, read_model


def from_pretrained(source: Place, *, model: str | None = None, **options: Any) -> Any:
    """Returns a transformers model, of the class that the source's `config.json` names.

    `source` and `model` are as for `load_weights`. The other options, such as `dtype`, go to that class's own
    `from_pretrained`. Nothing is unpacked on the way, and no code from the source is run.
    """
    import transformers

    weights, files = read_model(source, model, with_files=True)
    remedy = "Make the model yourself, and fill it from cairn.load_weights()."
    if "config.json" not in files:
        raise UsageError(f"{source} has no config.json. {remedy}")
    settings = _parsed(files, "config.json", source)
    name = (settings.get("architectures") or ["no class"])[0]
    kind: Any = getattr(transformers, name, None)
    if transformers.PreTrainedModel not in getattr(kind, "__mro__", ()):
        raise UsageError(f"the config.json of {source} names {name}, which is no model in transformers. {remedy}")
    config, options = kind.config_class.from_dict(settings, return_unused_kwargs=True, **options)

    loaded, report = kind.from_pretrained(None, config=config, state_dict=weights, output_loading_info=True, **options)
    if missing := sorted(report["missing_keys"]):
        raise MismatchError(f"{source} lacks {len(missing)} of the weights of {name}, such as {missing[0]}. {remedy}")
    # transformers passes over a method of quantization that it does not know, and takes the bytes for weights.
    is_passed_over = settings.get("quantization_config") and getattr(loaded, "hf_quantizer", None) is None
    if is_passed_over and (unused := sorted(report["unexpected_keys"])):
        raise MismatchError(f"{source} is quantized, and transformers has no place for {unused[0]}. {remedy}")
    if "generation_config.json" in files and loaded.can_generate():
        generation = _parsed(files, "generation_config.json", source)
        loaded.generation_config = transformers.GenerationConfig.from_dict(generation)
    setattr(loaded, SOURCE_FILES, files)
    return loaded


def _parsed(files: dict[str, bytes], name: str, source: Place) -> Any:
    try:
        return json.loads(files[name])
    except ValueError as error:
        raise UsageError(f"the {name} of {source} is not valid JSON: {error}") from None
