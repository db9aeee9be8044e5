"""All that depends on scikit-learn's conventions and private names."""
