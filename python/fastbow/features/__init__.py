"""From terms to rows: statistics, vocabularies, weights and fitted features."""
