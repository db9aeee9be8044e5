"""What immutable values need to memoize results, notice edits and grow by batches."""
