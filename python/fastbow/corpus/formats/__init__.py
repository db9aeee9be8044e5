"""A reader for each format. Each gives every record, the bad ones too, in chunks."""

#: The module and the class that read each format. A module is imported only when it is needed.
READERS = {
    "csv": "text.Delimited",
    "tsv": "text.Delimited",
    "jsonl": "text.JsonLines",
    "json": "text.JsonArray",
    "parquet": "parquet.Parquet",
    "xlsx": "workbook.Workbook",
    "lines": "text.Lines",
    "fasttext": "text.FastText",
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
    ".xlsb": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
}
#: The options that say how a table is laid out, and all those that describe one input.
LAYOUT_OPTIONS = ("format", "delimiter", "skip_rows", "header", "quotes", "backslash_escapes")
FILE_OPTIONS = ("text", "sheet", "encoding", *LAYOUT_OPTIONS)
