"""CLUTRR's kinship stories (Sinha et al., EMNLP 2019), release 089907f8. Its labels of single links are never read."""

import io
import zipfile
from ast import literal_eval
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mipll.datasets.sources import DataError, check_sha256

FILE = "data_089907f8.zip"
CHECKSUM = "6b1ca22a4a48710124f15c848494db3c355373f931a6d4e09fea10b5cb569334"


class Story(NamedTuple):
    """A text with its people's names in [brackets], in which `last` is the `answer` of `first`.

    `hops` is the number of links that it was written from. It only groups the results.
    """

    text: str
    first: str
    last: str
    answer: str
    hops: int


def load(folder: Path) -> tuple[list[Story], list[Story]]:
    """Return the training stories, of 2 and 3 hops, and the test stories, of 2 to 10."""
    if not (path := folder / FILE).is_file():
        raise DataError(f"{path} is missing. docs/reference/kinship.md says where to get it.")
    check_sha256(content := path.read_bytes(), CHECKSUM, str(path))
    archive = zipfile.ZipFile(io.BytesIO(content))

    def read(name: str) -> list[Story]:
        table = pd.read_csv(archive.open(name))[["story", "query", "target", "task_name"]]
        return [
            Story(text, *literal_eval(query), answer, int(task.removeprefix("task_1.")))  # type: ignore[call-arg]
            for text, query, answer, task in table.itertuples(index=False)
        ]

    return read("1.2,1.3_train.csv"), [story for hops in range(2, 11) for story in read(f"1.{hops}_test.csv")]
