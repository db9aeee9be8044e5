"""From rows or text to labels."""
