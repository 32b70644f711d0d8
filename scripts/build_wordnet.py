"""Rebuild the shipped noun table from WordNet 3.0.

    pip install -e ".[wordnet]"
    python scripts/build_wordnet.py /usr/share/wordnet

The argument is a WordNet 3.0 ``dict`` folder, such as that of Debian's ``wordnet-base``.
"""

import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import nltk
import numpy as np
from nltk.corpus.reader.wordnet import WordNetCorpusReader
from sentence_transformers import SentenceTransformer
from timm.data import ImageNetInfo

ASSETS = Path(__file__).parents[1] / "core" / "categories" / "assets"
N_LEXICOGRAPHER_FILES = 45
N_DIMENSIONS = 96
LEVELS = 31


class EnglishReader(WordNetCorpusReader):
    """A reader that does not align itself with nltk's own, downloaded, WordNet."""

    def map_wn(self, version: str = "wordnet") -> None:
        return None


def read_nouns(source: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(source, folder, dirs_exist_ok=True)
        # nltk insists on this file, which Debian leaves out. Its names are not used here.
        names = "".join(
            f"{number:02}\tfile{number}\t0\n" for number in range(N_LEXICOGRAPHER_FILES)
        )
        Path(folder, "lexnames").write_text(names)
        nltk.data.path.append(folder)
        reader = EnglishReader(folder, None)
        nouns = sorted(reader.all_synsets("n"), key=lambda noun: noun.offset())
        rows = {noun.offset(): row for row, noun in enumerate(nouns)}

        def sense_number(lemma: str, offset: int) -> int:
            return reader._lemma_pos_offset_map[lemma.lower()]["n"].index(offset)

        return {
            "offsets": list(rows),
            "lemmas": ["|".join(noun.lemma_names()).replace("_", " ") for noun in nouns],
            "sense_numbers": [
                [sense_number(lemma, noun.offset()) for lemma in noun.lemma_names()]
                for noun in nouns
            ],
            "definitions": [noun.definition() for noun in nouns],
            "hypernyms": [
                sorted(rows[up.offset()] for up in noun.hypernyms() + noun.instance_hypernyms())
                for noun in nouns
            ],
            "instances": [row for row, noun in enumerate(nouns) if noun.instance_hypernyms()],
            "plurals": {
                plural.replace("_", " "): singulars[0].replace("_", " ")
                for plural, singulars in reader._exception_map["n"].items()
            },
            "imagenet": ImageNetInfo().label_names(),
        }


def embed_meanings(table: dict[str, Any]) -> np.ndarray:
    """Embed each noun's names and definition, keeping the main components as small integers."""
    texts = [
        f"{lemmas.replace('|', ', ')}: {definition}"
        for lemmas, definition in zip(table["lemmas"], table["definitions"], strict=True)
    ]
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    vectors = model.encode(texts, batch_size=128, normalize_embeddings=True)
    vectors -= vectors.mean(axis=0)
    _, axes = np.linalg.eigh(vectors.T @ vectors)
    reduced = vectors @ axes[:, ::-1][:, :N_DIMENSIONS]
    return np.rint(LEVELS * reduced / np.abs(reduced).max(axis=1, keepdims=True)).astype(np.int8)


def main(source: Path) -> None:
    table = read_nouns(source)
    text = json.dumps(table, separators=(",", ":"))
    (ASSETS / "nouns.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    np.savez_compressed(ASSETS / "meanings.npz", vectors=embed_meanings(table))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
