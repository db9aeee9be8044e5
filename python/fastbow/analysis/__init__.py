"""From documents to terms: the settings that decide them, and the reader that applies them."""
