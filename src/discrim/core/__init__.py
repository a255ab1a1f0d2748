"""Array rules, row blocks and threads, labels, the decision rule and errors."""
