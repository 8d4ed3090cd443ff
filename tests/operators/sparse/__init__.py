"""Tests of the operators on segments and sequences."""
