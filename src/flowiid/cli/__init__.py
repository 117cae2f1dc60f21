"""Argument parsing and printing. Each command imports what it needs, so that `--help` is quick."""
