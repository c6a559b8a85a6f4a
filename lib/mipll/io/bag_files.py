"""Rows and their bags' labels, from one table or from two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mipll.datasets.bags import number_bags
from mipll.io.bag_values import VALUE_RULES, read_values
from mipll.io.bags import Design
from mipll.io.cells import Vocabulary, fold, listed
from mipll.io.class_names import MAX_CLASSES
from mipll.io.frames import as_frame
from mipll.io.labels import RULES, BagLabels, checked_test, read_labels
from mipll.io.row_files import Rows, checked_bags, design_column, read_array_rows
from mipll.io.sigma import load_bag_rule, name_groups
from mipll.io.tables import Table, open_table, require_header
from mipll.io.targets import TARGET_NAMES, require_no_bag_column
from mipll.notices import note, warn

_LABEL_NAMES = (*TARGET_NAMES, "label", "labels", "candidates")


@dataclass(frozen=True)
class Source:
    """The options that say where the rows and their labels are, and what the labels mean."""

    sigma: str
    file: Path
    bag: str | None = None
    column: str | None = None
    labels: Path | None = None
    sheet: str | None = None
    classes: str | None = None
    names: Sequence[Any] | None = None  # for each classifier, as a list or with commas between them
    classifiers: str | None = None
    separator: str | None = None
    frequency: str | None = None
    item: str | None = None
    weight: str | None = None
    sensitivity: float = 1.0
    specificity: float = 1.0

    @property
    def has_rows(self) -> bool:
        """Whether a row is one instance, and not a whole sample."""
        return self.sigma.lower() in (*RULES, *VALUE_RULES) or bool(self.bag or self.labels)

    @property
    def files(self) -> list[Path]:
        return [Path(self.sigma), self.file, *filter(None, [self.labels])]

    @property
    def arguments(self) -> list[str]:
        """The words that give another command the same source."""
        given = [
            (name, value)
            for name, value in list(vars(self).items())[2:]
            if value not in (None, "", 1.0) and name != "names"
        ]
        pairs = [*given, *(("names", group) for group in self.names or ())]
        return [self.sigma, str(self.file), *(word for name, value in pairs for word in (f"--{name}", str(value)))]


class BagReader:
    """Finds the columns of bags and labels. `others` are the remaining ones, which may be features."""

    def __init__(self, source: Source, *, needs_items: bool = True) -> None:
        self.source, self.table, self.bag = source, None, None
        self.label_columns: list[int] = []
        self.design: dict[str, int] = {}
        self.needs_items = needs_items
        if source.classifiers:
            raise ValueError("one classifier reads all the rows of a bag, so leave out --classifiers")
        single = source.sigma.lower() == "candidates"
        if single and (source.bag or source.labels or source.file.is_dir()):
            raise ValueError("candidates belong to single rows: give one table, without --bag or --labels")
        if source.file.is_dir() and not source.labels:
            raise ValueError(f"{source.file} is a folder. Give a table of its bags' labels with --labels")
        if source.file.suffix.lower() in (".npy", ".npz"):
            raise ValueError(f"{source.sigma} reads a table, or a folder with an .npy for each bag, not {source.file}")
        wanted = [source.bag, source.column, *(source.column or "").split(",")]
        self._wanted = list(filter(None, wanted)) or list(_LABEL_NAMES)
        named = {"frequencies": source.frequency, "items": source.item, "weights": source.weight}
        if source.file.is_dir():
            if source.frequency:
                raise ValueError(f"{source.file} holds arrays, which have no column of frequencies")
            return
        self.table = table = open_table(source.file, self._wanted, sheet=source.sheet)
        self.bag = table.find(source.bag) if source.bag else None
        present = set(map(fold, table.header))
        if not needs_items and fold(source.item or "") not in present:
            del named["items"]
        # A bag's patient or weight may also stand beside its label, in the second table.
        named = {
            key: name
            for key, name in named.items()
            if name and (fold(name) in present or not source.labels or key == "frequencies")
        }
        self.design = {key: table.find(name) for key, name in named.items() if name}
        if not source.labels:
            self.label_columns = self._find_labels(table, self.bag)
        if len({self.bag, *self.label_columns, *self.design.values()}) <= len(self.label_columns) + len(self.design):
            raise ValueError("--frequency, --item and --weight each need a column apart from the bags and the labels")
        require_header(table, numbered=True)
        if self.bag is None and not single:
            if len(self.label_columns) == 1:
                require_no_bag_column(table, self.label_columns[0], None)
            raise ValueError(f"name the column that says which bag a row is in with --bag, from {listed(table.header)}")

    @property
    def others(self) -> list[int]:
        return [
            at
            for at in (self.table.named if self.table else [])
            if at not in (self.bag, *self.label_columns, *self.design.values())
        ]

    def read(
        self, columns: Sequence[int] = (), text: Sequence[int] = (), *, exact: bool | None = None
    ) -> tuple[Rows, Any]:
        """Read the labels and some other columns, of which those in `text` are not read as numbers."""
        y, owners = None, None
        if self.table:
            frame, bags, y = self._frame(self.table, self.bag, self.label_columns, columns, text)
            rows = Rows(frame, bags)
        else:
            rows = read_array_rows([self.source.file])
        design = self._design(self.table, self.design) if self.table else {}
        if self.source.labels:
            assert rows.bags is not None
            y, listed_bags, of_bags = self._second_table(self.source.labels)
            owners, rows = self._owners(listed_bags, rows.bags), replace(rows, bags=rows.bags.rename(listed_bags.name))
            bags = number_bags(rows.bags)[0]
            for key, cells in of_bags.items():
                design[key] = (
                    cells.groupby(owners).first().reindex(bags, fill_value="" if key == "items" else 0).tolist()
                )
        assert y is not None
        labels = self._observe(y, rows.bags, owners, Design(**design), exact)
        if not len(labels.labelled):
            raise ValueError(f"{y.attrs['source']}: the column {listed(y.columns.tolist())} holds no label")
        if (missing := len(labels.ids) - len(labels.labelled)) and rows.bags is not None:
            without = listed(labels.ids.delete(labels.labelled).tolist(), 5)
            warn(f"{missing:,} of the {len(labels.ids):,} bags have no label: {without}")
        if isinstance(labels, BagLabels) and not labels.names.takes_answers:
            note(f"{len(labels.classes)} classes: {listed(list(map(str, labels.classes)), 30)}")
        return rows, labels

    def other_columns(self, names: Sequence[str], *, as_text: bool = True) -> pd.DataFrame:
        """Read some columns by name, which may be listed with commas."""
        if not self.table:
            raise ValueError(f"{self.source.file} holds arrays, so it has no column {names[0]!r}")
        columns = self.table.find_all(names)
        return as_frame(self.table, columns, text=columns if as_text else ())

    def _design(self, table: Table, places: dict[str, int]) -> dict[str, Any]:
        return {key: design_column(table, at, key) for key, at in places.items()}

    def _find_labels(self, table: Table, bag: int | None) -> list[int]:
        if self.source.column:
            columns = table.find_all([self.source.column])
        elif (
            len(
                columns := [
                    at
                    for at in table.named
                    if at != bag and (table is not self.table or at not in self.design.values())
                ]
            )
            > 1
        ):
            try:
                columns = [table.find(*_LABEL_NAMES)]
            except ValueError as error:
                raise ValueError(f"{error}. Name the column of the labels with --column") from None
        if bag in columns or not columns:
            raise ValueError(f"{table.path} needs a column of labels apart from its column of bags")
        return columns

    def _frame(
        self, table: Table, bag: int | None, labels: list[int], others: Sequence[int] = (), text: Sequence[int] = ()
    ) -> tuple[pd.DataFrame, pd.Series | None, pd.DataFrame]:
        """Return the other columns, the bags and the labels. A rule of the user's matches its results to the text."""
        keys = [] if bag is None else [bag]
        text = [*text, *keys, *([] if self.source.sigma.lower() in (*RULES, *VALUE_RULES) else labels)]
        frame = as_frame(
            table,
            list(dict.fromkeys([*others, *keys, *labels])),
            text=text,
            labels=[] if self.source.sigma.lower() in VALUE_RULES else labels,
        )
        features, y = (frame[[table.header[at] for at in columns]] for columns in (others, labels))
        return features, None if bag is None else checked_bags(frame[table.header[bag]]), y

    def _second_table(self, path: Path) -> tuple[pd.DataFrame, pd.Series, dict[str, Any]]:
        table = open_table(path, self._wanted, sheet_option=False)
        named = {"items": self.source.item, "weights": self.source.weight}
        if not self.needs_items and fold(self.source.item or "") not in map(fold, table.header):
            del named["items"]
        design = {key: table.find(name) for key, name in named.items() if name and key not in self.design}
        if self.source.bag:
            bag = table.find(self.source.bag)
        elif len(rest := set(table.named) - {*self._find_labels(table, None), *design.values()}) == 1:
            bag = rest.pop()
        else:
            raise ValueError(f"name the column of {path} that holds the files' names with --bag")
        _, bags, y = self._frame(table, bag, self._find_labels(table, bag))
        assert bags is not None
        return y, bags, self._design(table, design)

    def _owners(self, listed_bags: pd.Series, bags: pd.Series) -> np.ndarray:
        """Return the bag that each row of the table of labels is about, or -1."""
        (codes, names), ids, path = number_bags(listed_bags), number_bags(bags)[1], self.source.labels
        ours, owners = Vocabulary(ids.tolist(), rounded=False), []
        for name in names:
            # A slide's label may be listed under the name of its scan, as slide_1.svs.
            found = ours.meanings(name) or ([] if self.table else ours.meanings(Path(name).stem))
            if len(found) > 1:
                raise ValueError(f"{path}: {name!r} could be any of the bags {listed(ids[found].tolist())}")
            owners.append(found[0] if found else -1)
        if unknown := names[np.array(owners) < 0].tolist():
            message = f"{len(unknown):,} bags of {path} have no rows in {self.source.file}: {listed(unknown, 5)}"
            if len(unknown) == len(owners):
                raise ValueError(f"{message}. Its bags are {listed(ids[:6].tolist(), 5)}")
            warn(message)
        return np.array(owners)[codes]

    def _observe(
        self, y: pd.DataFrame, bags: pd.Series | None, owners: np.ndarray | None, design: Design, exact: bool | None
    ) -> Any:
        source = self.source
        rule: Any = source.sigma.lower()
        test = checked_test(rule, source.sensitivity, source.specificity)
        if rule in VALUE_RULES:
            if source.names or source.classes or y.shape[1] > 1:
                raise ValueError(f"{rule} takes one column of real numbers, which have no --names or --classes")
            return read_values(rule, y, bags, design=design, owners=owners)
        if rule == "candidates" and design.frequencies is not None:
            if design.weights is not None:
                raise ValueError("a row's frequency is its weight under candidates, so give only one of the two")
            rows = np.arange(len(y))
            design = Design(
                weights=Design(design.frequencies).checked(0 * rows, pd.Index(["all"]))["frequencies"],
                items=design.items,
            )
        classes: Any = [name for group in name_groups(source.names) for name in group]
        if rule not in RULES:
            assert bags is not None
            rule, classes = load_bag_rule(
                source.sigma, source.classes, source.names, int(bags.value_counts().mode()[0])
            )
        elif source.classes:
            if not source.classes.isdecimal() or not 2 <= int(source.classes) <= MAX_CLASSES:
                raise ValueError(
                    f"for {rule}, --classes is one number from 2 to {MAX_CLASSES:,}, not {source.classes!r}"
                )
            if classes and len(classes) != int(source.classes):
                raise ValueError(f"--classes is {source.classes}, but --names lists {len(classes)}")
            classes = classes or (None if y.shape[1] == int(source.classes) else int(source.classes))
        return read_labels(
            rule,
            y,
            bags,
            classes=classes or None,
            separator=source.separator,
            owners=owners,
            design=design,
            test=test,
            exact=exact,
        )
