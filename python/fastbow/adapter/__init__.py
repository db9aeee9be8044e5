"""What fastbow's estimators need in order to behave as scikit-learn's do."""
