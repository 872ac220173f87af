"""Lapses in what TOSA 1.1 adds, with a module for each family of operators."""
