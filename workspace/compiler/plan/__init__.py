"""Decides what is stored, where, and by which loops. It is the same for every device."""
