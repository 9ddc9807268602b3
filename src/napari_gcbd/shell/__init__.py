"""The `gcbd` command."""
