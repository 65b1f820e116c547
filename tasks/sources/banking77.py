"""BANKING77: questions to an online bank, each with one of 77 intents.

By Iñigo Casanueva, Tadas Temčinas, Daniela Gerz, Matthew Henderson and Ivan Vulić of PolyAI:
Efficient Intent Detection with Dual Sentence Encoders, NLP for ConvAI 2020, arXiv 2003.04807.
Licensed under CC BY 4.0.
"""

from dataclasses import replace

from pydantic import Field

from ..files.download import Download
from ..files.store import Store
from ..registry import dataset
from ._parts import Files
from ._texts import Texts, TextSource

_URL = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/"
    "57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data"
)
_SHA256 = {
    "train": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "test": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
}
_QUESTION = "What does this customer want?"


@dataset("banking77")
class Banking77(TextSource):
    """Bank customers' questions in 77 classes."""

    length: int = Field(64, ge=4, le=4096, description="Tokens that are kept of a sample.")
    instructions: bool = Field(
        False, description="Ask what each customer wants. The reply is the class's name in words."
    )

    def downloads(self) -> list[Download]:
        return [Download(f"{_URL}/{part}.csv", f"sha256:{sha}") for part, sha in _SHA256.items()]

    def texts(self, store: Store) -> Texts:
        from ._text_files import TextColumns, gather, read_sheets

        found = store.find(r"(train|test)\.csv", "BANKING77's train.csv and test.csv")
        members = [store.one(found, rf"{part}\.csv", f"{part}.csv") for part in _SHA256]
        columns = TextColumns(("text",), "category")
        sheets = read_sheets(Files(members, [self.name] * 2, [False, True]), columns.names())
        texts = gather(sheets, columns, 0, [])
        if not self.instructions:
            return texts
        assert texts.labels is not None
        replies = [name.replace("_", " ").rstrip("?").lower() for name in texts.class_names]
        return replace(
            texts,
            texts=[f"{_QUESTION}\n\n{text}" for text in texts.texts],
            replies=[replies[label] for label in texts.labels.tolist()],
            labels=None,
            class_names=(),
            groups=texts.labels,
            group_names=texts.class_names,
        )
