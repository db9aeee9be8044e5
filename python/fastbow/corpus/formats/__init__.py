"""A reader for each format. Each gives every record, the bad ones too, in chunks."""

# A reader is imported when it is needed, since pyarrow's parts take a while to load.
READERS = {
    "csv": "delimited.Delimited",
    "tsv": "delimited.Delimited",
    "jsonl": "json_lines.JsonLines",
    "json": "json_array.JsonArray",
    "parquet": "parquet.Parquet",
    "xlsx": "workbook.Workbook",
    "lines": "lines.Lines",
    "fasttext": "lines.FastText",
}
