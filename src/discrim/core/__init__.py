"""Array rules, inputs, row blocks and threads, the decision rule, errors and notes."""
