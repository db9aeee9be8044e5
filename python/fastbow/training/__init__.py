"""From labelled texts to a `TextModel`: split, fit, calibrate, choose the cut-off, prune."""
