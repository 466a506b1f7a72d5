"""Correction methods and scores: arrays in, arrays out."""
