"""Simulated collections that stream into a service."""
