"""Lines, tables, code and reports. Each writes its own text, HTML and JSON."""
