"""Replay a data set through the serving code."""
