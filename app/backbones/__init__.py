"""Frozen forecasting models behind one interface."""
