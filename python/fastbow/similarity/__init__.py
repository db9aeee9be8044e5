"""How alike rows or texts are."""
