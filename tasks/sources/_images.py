"""What the published image datasets share. Each reads its publisher's layout, or parquet."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import Field

from ...core.errors import InputError
from ...core.task import Shard, TaskInfo
from ..base import Samples
from ..files.store import Member, Store, named
from ..formats.parquet import PARQUET, as_images, as_labels, read_columns
from ._files import FileSource
from ._groups import join, published_parts, require


class PublishedImages(FileSource):
    """Attributes:
    pattern: Matches the names of the publisher's files, of which `example` is one.
    """

    shape: ClassVar[tuple[int, int, int]]
    mean: ClassVar[tuple[float, ...]]
    std: ClassVar[tuple[float, ...]]
    class_names: ClassVar[tuple[str, ...]]
    pattern: ClassVar[str]
    example: ClassVar[str]
    label_columns: ClassVar[tuple[str, ...]] = ("label",)

    def parse(self, store: Store) -> Samples:
        files = store.find(f"{self.pattern}|{PARQUET}", f"{self.example} or parquet files")
        if own := named(files, self.pattern):
            return self.published(store, own)
        return self.tables(store, files)

    @abstractmethod
    def published(self, store: Store, files: list[Member]) -> Samples:
        """The samples in the publisher's own files."""

    def tables(self, store: Store, files: list[Member]) -> Samples:
        return self.checked(store, *self.table_parts(store, files), self.class_names)

    def table_parts(self, store: Store, files: list[Member]) -> tuple[Shard, Shard]:
        train_files, test_files = published_parts(files)
        parts = require(store, train_files, "train"), require(store, test_files, "test")
        train, test = (join([self._table(file) for file in part]) for part in parts)
        return train, test

    def checked(
        self,
        store: Store,
        train: Shard,
        test: Shard,
        class_names: tuple[str, ...],
        group_names: tuple[str, ...] = (),
    ) -> Samples:
        for shard in (train, test):
            strange = shard.targets[(shard.targets < 0) | (shard.targets >= len(class_names))]
            if len(strange) or shard.inputs.shape[1:] != self.shape:
                size = " x ".join(map(str, shard.inputs.shape[1:]))
                found = f"the label {int(strange[0])}" if len(strange) else f"images of {size}"
                raise InputError(
                    f"{store.where} holds {found}, which {self.name} does not. Set task.dataset "
                    "to the dataset that the path holds, or get a fresh copy."
                )
        info = TaskInfo(
            dataset=self.name,
            kind="classification",
            modality="image",
            input_shape=self.shape,
            classes=len(class_names),
            class_names=class_names,
            mean=self.mean,
            std=self.std,
            crop_padding=self.padding(),
            mirror=self.padding() > 0,
            group_names=group_names,
        )
        return Samples(info, train, test)

    def padding(self) -> int:
        """Zeros around an image before its random crop. With none, nothing is augmented."""
        return 0

    def _table(self, file: Member) -> Shard:
        images, labels = read_columns(file, ("image", "img"), self.label_columns)
        return Shard(as_images(file, images, self.shape), as_labels(file, labels))


class Photographs(PublishedImages):
    """Colour images, augmented as in BackFed."""

    augment: bool = Field(True, description="Crop and mirror training images at random.")

    def default_model(self) -> str:
        return "resnet18"

    def padding(self) -> int:
        return self.shape[1] // 8 if self.augment else 0
