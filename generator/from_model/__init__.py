"""Tests at the shapes, types and attributes of a user's model, with the directed data."""
