"""Turns UTF-8 text into the token ids that `cairn train` reads with data.format = "uint32"."""

import argparse
from pathlib import Path

import numpy
from transformers import AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Hugging Face folder with a tokenizer")
    parser.add_argument("texts", type=Path, nargs="+", help="a file for each document")
    parser.add_argument("output", type=Path, help="the file to create")
    arguments = parser.parse_args()
    if not arguments.model.expanduser().is_dir():
        parser.error(f"{arguments.model} is not a folder. Download the model first, with `hf download`.")
    # With the output left out, the last text would take its place.
    if arguments.output.expanduser().exists():
        parser.error(f"{arguments.output} exists. Delete it, or name another output.")

    tokenizer = AutoTokenizer.from_pretrained(arguments.model.expanduser())
    ending = [] if tokenizer.eos_token_id is None else [tokenizer.eos_token_id]
    documents = []
    for path in arguments.texts:
        try:
            text = path.expanduser().read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            parser.error(f"cannot read {path} as UTF-8 text: {error}")
        documents.append(numpy.array(tokenizer(text, verbose=False).input_ids + ending, dtype="<u4"))

    ids = numpy.concatenate(documents)
    ids.tofile(arguments.output.expanduser())
    print(f"wrote {len(ids)} tokens to {arguments.output}")


if __name__ == "__main__":
    main()
