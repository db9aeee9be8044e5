import csv
import gzip
import json

import pyarrow as pa
import pytest
from pyarrow import parquet


@pytest.fixture(scope="session")
def records(passages, texts):
    pairs = list(zip(texts, passages, strict=True))[::4]
    return [{"id": at, "text": text, "label": p.package} for at, (text, p) in enumerate(pairs)]


@pytest.fixture(scope="session")
def files(records, tmp_path_factory):
    """The records, in nine files of three formats."""
    folder, length = tmp_path_factory.mktemp("corpus"), len(records) // 9 + 1
    for number in range(9):
        rows = records[number * length : (number + 1) * length]
        rows = [row | {"id": str(row["id"])} for row in rows]
        if number % 3 == 0:
            parquet.write_table(pa.Table.from_pylist(rows), folder / f"{number}.parquet")
        elif number % 3 == 1:
            with gzip.open(folder / f"{number}.jsonl.gz", "wt") as file:
                file.writelines(f"{json.dumps(row)}\n" for row in rows)
        else:
            with open(folder / f"{number}.csv", "w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                writer.writeheader()
                writer.writerows(rows)
    return str(folder / "*")
