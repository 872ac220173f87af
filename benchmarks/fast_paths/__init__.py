"""Faults on fast paths: one mistake behind a guard of two or three ordinary conditions."""
