"""What scripts may ask about an operator before they add it, as `workspace.C.OpSchema`."""

import inspect
from typing import NamedTuple

from operators.core.registry import Operator, catalogue
from operators.core.schema import REQUIRED, wanted_of


class OpSchema:
    """An operator's arity and arguments. `inf` stands for no limit."""

    inf = 2**31 - 1

    class Argument(NamedTuple):
        name: str
        description: str
        required: bool

    def __init__(self, operator: Operator) -> None:
        schema = operator.schema
        self.doc = inspect.getdoc(operator.kernel)
        self.min_input, self.max_input = schema.min_inputs, int(min(schema.max_inputs, self.inf))
        self.min_output, self.max_output = operator.output_range[0], int(min(operator.output_range[1], self.inf))
        self.args = [
            self.Argument(name, wanted_of(kind), default is REQUIRED)
            for name, (kind, default) in schema.settings.items()
        ]

    @staticmethod
    def get(name: str) -> "OpSchema | None":
        operator = catalogue().get(name)
        return None if operator is None else OpSchema(operator)

    def CalculateOutput(self, num_input: int) -> int:
        """The number of outputs, or -1 if the caller has a choice."""
        return self.min_output if self.min_output == self.max_output else -1

    def num_inputs_allowed(self, count: int) -> bool:
        return self.min_input <= count <= self.max_input

    def num_outputs_allowed(self, count: int) -> bool:
        return self.min_output <= count <= self.max_output
