"""Layers: each takes a record, gives one, and adds its operators to whichever net is asked for later."""
