"""Writing files safely, and the model file, whose format is in docs/model-file.md."""
