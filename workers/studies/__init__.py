"""Reruns of the two papers behind the methods, on the service's own code."""
