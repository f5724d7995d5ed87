"""Real models that need more than their weights, through a compressed export and back."""

import shutil

import numpy
import pytest
from hub import download
from transformers import WhisperTokenizer

SIDE_FILES = ["*.json", "*.txt", "README.md"]


def there_and_back(cairn, name):
    """The folder in the Hub's cache, and what `convert` and `unpack` make of its compressed export."""
    source = download(name, ["model.safetensors", *SIDE_FILES])
    cairn.run("convert", source, "packed", "--plugin=hf_export", "--option=compression=planes")
    cairn.run("convert", "packed", "model", "--plugin=hf_export", "--option=compression=none")
    cairn.run("unpack", "packed", "unpacked")
    cairn.run("diff", "model", "unpacked")
    cairn.run("diff", source, "model", "--weights")
    return str(source), str(cairn.folder / "model"), str(cairn.folder / "unpacked")


@pytest.mark.hub
def test_a_sentence_embedder_gives_the_same_embeddings(cairn):
    # It takes seconds to import, which the other tests need not wait for.
    from sentence_transformers import SentenceTransformer

    # The second is longer than the 256 tokens at which a side file has the model stop.
    sentences = ["A cairn is a heap of stones.", " ".join(f"stone {n}" for n in range(200))]
    folders = there_and_back(cairn, "sentence-transformers/all-MiniLM-L6-v2")
    before, *after = (SentenceTransformer(folder, device="cpu").encode(sentences) for folder in folders)
    numpy.testing.assert_array_equal(after, [before, before])
    numpy.testing.assert_allclose(numpy.linalg.norm(before, axis=1), 1, rtol=1e-5)
    shutil.rmtree(cairn.folder)


@pytest.mark.hub
def test_whisper_gives_the_same_normalized_text(cairn):
    folders = there_and_back(cairn, "openai/whisper-tiny")
    text = "The colour of my neighbour's twenty-one cairns"
    before, *after = (WhisperTokenizer.from_pretrained(folder).normalize(text) for folder in folders)
    assert after == [before, before]
    assert "color of my neighbor" in before
    shutil.rmtree(cairn.folder)
