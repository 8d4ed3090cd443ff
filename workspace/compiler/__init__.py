"""Turns a net that is run again and again into a plan: native code traced from its reference kernels."""
