"""Grade a set of outputs, and summarize and format the results."""
