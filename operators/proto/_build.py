"""Makes message classes from a short description.

protoc's output imports only on runtimes as new as that protoc; descriptors built here work on all from 4.21.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.internal import builder

_Field = descriptor_pb2.FieldDescriptorProto
_LABELS = {"required": _Field.LABEL_REQUIRED, "repeated": _Field.LABEL_REPEATED, "packed": _Field.LABEL_REPEATED}
_POOL = descriptor_pool.DescriptorPool()  # private: another library may register the same names


def _add_field(message: descriptor_pb2.DescriptorProto, text: str, package: str) -> None:
    declaration, has_default, default = text.partition(" = ")
    number, name, *label, kind = declaration.split()
    field = message.field.add(name=name, number=int(number))
    field.label = _LABELS[label[0]] if label else _Field.LABEL_OPTIONAL
    if kind.islower():
        field.type = getattr(_Field, "TYPE_" + kind.upper())
    else:
        field.type = _Field.TYPE_ENUM if kind.endswith("Type") else _Field.TYPE_MESSAGE
        field.type_name = f".{package}.{kind}"
    if label == ["packed"]:
        field.options.packed = True
    if has_default:
        field.default_value = default.strip()


def define(
    module: dict[str, Any],
    file_name: str,
    messages: dict[str, str],
    enums: dict[str, str] | None = None,
    imports: tuple[str, ...] = (),
    package: str = "caffe2",
) -> None:
    """Puts the classes into `module`, as a generated file would.

    A message is "number name [required|repeated|packed] type [= default]; ...", and an enum is "NAME=number ...".
    A dotted name is nested. The name of an enum that is a field's type ends in "Type".
    """
    file = descriptor_pb2.FileDescriptorProto(name=file_name, package=package, dependency=imports)
    made: dict[str, descriptor_pb2.DescriptorProto] = {}
    for path, fields in messages.items():
        outer, _, name = path.rpartition(".")
        made[path] = (made[outer].nested_type if outer else file.message_type).add(name=name)
        for text in fields.split(";"):
            _add_field(made[path], text, package)
    for path, values in (enums or {}).items():
        outer, _, name = path.rpartition(".")
        enum = (made[outer].enum_type if outer else file.enum_type).add(name=name)
        for value in values.split():
            label, number = value.split("=")
            enum.value.add(name=label, number=int(number))
    module["DESCRIPTOR"] = descriptor = _POOL.AddSerializedFile(file.SerializeToString())
    builder.BuildMessageAndEnumDescriptors(descriptor, module)
    builder.BuildTopDescriptorsAndMessages(descriptor, module["__name__"], module)
    enum_values = (value.name for enum in file.enum_type for value in enum.value)
    module["__all__"] = ["DESCRIPTOR", *descriptor.message_types_by_name, *descriptor.enum_types_by_name, *enum_values]
