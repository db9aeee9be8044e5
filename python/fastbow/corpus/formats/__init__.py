"""A reader for each format. Each gives every record, the bad ones too, in chunks."""

#: The module and the class that read each format. A module is imported only when it is needed.
READERS = {
    "csv": "delimited.Delimited",
    "tsv": "delimited.Delimited",
    "jsonl": "json_records.JsonLines",
    "json": "json_records.JsonArray",
    "parquet": "parquet.Parquet",
    "xlsx": "workbook.Workbook",
    "lines": "blocks.Lines",
    "fasttext": "blocks.FastText",
}
EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
