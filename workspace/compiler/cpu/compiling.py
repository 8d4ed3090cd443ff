"""Turns generators into machine code, which is kept on disk under the hash of its IR."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import platformdirs
from llvmlite import binding

from operators.core.interruptions import setting_up
from workspace.compiler.cpu import host
from workspace.compiler.cpu.llvm import print_function

_DIGEST_BYTES = hashlib.sha256().digest_size
_BITS = 8 * host.VECTOR_BYTES
_ATTRIBUTES = f'"prefer-vector-width"="{_BITS}" "min-legal-vector-width"="{_BITS}"'

_addresses: dict[Hashable, int] = {}  # by generator and arguments, and by name


def cache_folder() -> Path:
    return Path(os.environ.get("NETBUILDER_CACHE_DIR") or platformdirs.user_cache_dir("netbuilder"))


def _machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(host.CPU, host.FEATURE_LIST, opt=2, jit=True)


@functools.cache
def _tools() -> tuple[Any, Any]:
    """A machine to compile for, and an engine that loads the results. An engine takes over the machine it is given."""
    return _machine(), binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())


def _compiled(text: str) -> bytes:
    machine = _tools()[0]
    with binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        with (
            binding.create_new_module_pass_manager() as passes,
            binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()) as builder,
        ):
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.run(module, builder)
        return machine.emit_object(module)


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _object_code(name: str, text: str) -> bytes:
    """A cache that is damaged, read-only or absent only costs time."""
    path = cache_folder() / "kernels" / name
    with contextlib.suppress(OSError):
        kept = path.read_bytes()
        if kept[:_DIGEST_BYTES] == _checksum(name, kept[_DIGEST_BYTES:]):
            return kept[_DIGEST_BYTES:]
    code = _compiled(text.replace("@kernel(", f"@{name}("))
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(_checksum(name, code) + code)  # writers agree, and a reader of half a file compiles its own
    return code


def address_of(generate: Callable[..., Any], *settings: Hashable) -> int:
    """The kernel that `generate(*settings, *words)` describes."""
    key = generate, settings
    if key not in _addresses:
        with setting_up():
            parameters = generate.__code__.co_argcount - len(settings)
            text = print_function(functools.partial(generate, *settings), parameters, _ATTRIBUTES)
            target = binding.llvm_version_info, binding.get_process_triple(), host.CPU, host.FEATURE_LIST
            name = "k" + hashlib.sha256(f"{target}{text}".encode()).hexdigest()[:32]
            if name not in _addresses:
                engine = _tools()[1]
                engine.add_object_file(binding.ObjectFileRef.from_data(_object_code(name, text)))
                engine.finalize_object()
                _addresses[name] = engine.get_function_address(name)
            _addresses[key] = _addresses[name]
    return _addresses[key]
