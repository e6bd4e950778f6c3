"""Skills in a session: which of them its agent may use, and what it may do with them."""
