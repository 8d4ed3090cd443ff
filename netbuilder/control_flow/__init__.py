"""Branches, loops and plans: as operators inside a net, and as steps around nets."""
