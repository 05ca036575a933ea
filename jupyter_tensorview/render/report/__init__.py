"""A general document of lines, tables, code and other documents."""
