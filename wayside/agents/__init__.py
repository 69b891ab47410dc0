"""The agents, and the graph that routes work between them."""
