"""From text to matrices."""
