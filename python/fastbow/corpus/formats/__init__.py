"""A reader for each format. Each gives every record, the bad ones too, in chunks."""

# A reader is imported when it is needed, since pyarrow's parts take a while to load.
READERS = {
    "csv": "layout.Delimited",
    "tsv": "layout.Delimited",
    "jsonl": "json_records.JsonLines",
    "json": "json_records.JsonArray",
    "parquet": "parquet.Parquet",
    "xlsx": "workbook.Workbook",
    "lines": "blocks.Lines",
    "fasttext": "blocks.FastText",
}
