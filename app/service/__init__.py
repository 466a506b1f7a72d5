"""The use cases, usable without HTTP."""
