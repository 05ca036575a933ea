"""A table that folds, sorts and filters, for any kind of output that lists rows."""
