"""The frozen values that a fit learns. Nothing here imports scikit-learn."""
