"""Fits each correction method."""
