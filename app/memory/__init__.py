"""The searchable memory of completed windows."""
