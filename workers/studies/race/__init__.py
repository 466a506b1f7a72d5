"""RACE's evaluation."""
