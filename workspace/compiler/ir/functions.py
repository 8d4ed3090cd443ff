"""The functions that a map may apply, by numpy's names. Every back end has each of them."""

# Roughly the instructions that a vector takes.
COSTS = {
    **dict.fromkeys(("add", "subtract", "multiply", "negative", "absolute", "maximum", "minimum", "where", "cast"), 1),
    **dict.fromkeys(("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"), 1),
    **dict.fromkeys(("invert", "bitwise_and", "bitwise_or", "bitwise_xor", "floor", "ceil", "rint", "trunc"), 1),
    **dict.fromkeys(("left_shift", "right_shift", "copysign", "multiply_add"), 1),
    "joined": 0,  # the bits of its operands, from the lowest up
    **dict.fromkeys(("sign", "divide", "sqrt"), 5),
    **dict.fromkeys(("quotient", "rest"), 5),  # of positions
    **dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh", "erf"), 30),
    **dict.fromkeys(("floor_divide", "remainder", "fmod"), 100),
    **dict.fromkeys(("power", "sin", "cos", "tan", "sinh", "cosh", "arcsin", "arccos", "arctan", "arctan2"), 300),
    **dict.fromkeys(("cbrt", "log2", "log10", "exp2", "arcsinh", "arccosh", "arctanh"), 300),
}
ONLY_OF_INTEGERS, ONLY_OF_FLOATS = ("floor_divide", "remainder"), ("power",)
