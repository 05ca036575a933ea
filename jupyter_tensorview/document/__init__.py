"""Pure functions from a snapshot to text, HTML or the JSON payload."""
