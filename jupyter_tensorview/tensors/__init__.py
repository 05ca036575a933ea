"""Reads, scans and displays one tensor."""
