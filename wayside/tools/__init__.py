"""Plain functions that compute; the agents decide with them."""
