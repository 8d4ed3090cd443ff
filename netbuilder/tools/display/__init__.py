"""Nets, tensors and curves as pictures and text."""
