"""Measuring how alike rows or texts are, and finding the most alike."""
