"""Reading and checking labels, and comparing predictions with them."""
