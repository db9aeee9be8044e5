"""From rows to answers: class statistics, linear models and the fitted text model."""
