#!/usr/bin/env python3
"""Searches the paragraphs of text files by their meaning, with the model all-MiniLM-L6-v2.

    pip install onnxruntime tokenizers huggingface_hub
    semantic_search.py index docs.ann docs/*.md
    semantic_search.py search docs.ann "what if the power fails?" --file docs/storage.md
"""

import argparse
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import annfile
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

# sentence-transformers/all-MiniLM-L6-v2 in the ONNX format, which needs no PyTorch.
MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
BATCH_PARAGRAPHS = 32


class Embedder:
    def __init__(self) -> None:
        self.session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.enable_truncation(MOST_TOKENS)
        self.tokenizer.enable_padding()

    def __call__(self, texts: list[str]) -> np.ndarray:
        """The mean of each text's token vectors."""
        encoded = self.tokenizer.encode_batch(texts)
        tokens = np.array([text.ids for text in encoded], np.int64)
        mask = np.array([text.attention_mask for text in encoded], np.int64)
        [states] = self.session.run(["last_hidden_state"], {
            "input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)})
        return (states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)


def paragraphs(files: list[Path]) -> Iterator[dict[str, str]]:
    for file in files:
        for paragraph in re.split(r"\n\s*\n", file.read_text(encoding="utf-8")):
            if words := paragraph.split():
                yield {"file": str(file), "text": " ".join(words)}


def batches(files: list[Path]) -> Iterator[annfile.Batch]:
    """One at a time, so that neither the texts nor their vectors need fit in memory."""
    embed, rest = Embedder(), paragraphs(files)
    while fields := list(islice(rest, BATCH_PARAGRAPHS)):
        yield annfile.Batch(embed([row["text"] for row in fields]), fields=fields)


def search(index: annfile.Index, question: str, file: str | None) -> None:
    [query] = Embedder()([question])
    ids, distances = index.search(query, k=3, where="? IS NULL OR file = ?", params=[file, file])
    for fields, distance in zip(index.get_fields(ids), distances):
        print(f"{1 - distance:.2f}  {fields['file']}\n      {fields['text'][:300]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    indexing, searching = commands.add_parser("index"), commands.add_parser("search")
    indexing.add_argument("index")
    indexing.add_argument("files", nargs="+", type=Path)
    searching.add_argument("index")
    searching.add_argument("question")
    searching.add_argument("--file", help="search only this file's paragraphs")
    args = parser.parse_args()
    if args.command == "index":
        print(len(annfile.build(args.index, batches(args.files), metric="cosine")), "paragraphs")
    else:
        search(annfile.open(args.index), args.question, args.file)


if __name__ == "__main__":
    main()
