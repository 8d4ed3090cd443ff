"""A whole loop of an operator, such as that of RecurrentNetwork, as native code."""
