"""What a net computes, as data: sizes, a graph of tensors, and the loops that the graph becomes."""
