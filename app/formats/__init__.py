"""Turns the bytes that users bring into readings."""
