"""A reader for each format. Each gives every record, the bad ones too, in chunks."""
