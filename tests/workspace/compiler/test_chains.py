"""Which launches wait for each other, and which a thread takes through one after another."""

import numpy as np

from workspace.compiler.cpu.chains import staged
from workspace.compiler.cpu.launch import Launch
from workspace.compiler.ir.loops import Buffer, Work

ROWS = 4096


def buffers(count):
    return [Buffer(ROWS * 64, np.dtype(np.float32)) for _ in range(count)]


def launch(name, reads, writes, whole=(), **marks):
    """A long one. It goes row by row through all its buffers but the `whole` ones."""
    slices = {buffer: ROWS for buffer in (*reads, *writes) if buffer not in whole}
    return Launch(name, Work(**marks), None, (), ROWS, 10**6, reads, writes, slices)


def layout(*launches):
    return [sorted("".join(x.name for x in chain.launches) for chain in stage) for stage in staged(launches, 2)]


def test_rows_go_through_a_chain_beside_independent_work():
    x, y, z, other = buffers(4)
    assert layout(launch("a", [x], [y]), launch("b", [x], [other]), launch("c", [y], [z])) == [["ac", "b"]]


def test_a_reader_of_all_rows_waits():
    x, y, z = buffers(3)
    assert layout(launch("a", [x], [y]), launch("b", [y], [z], whole=[y])) == [["a"], ["b"]]


def test_a_writer_waits_for_a_reader_of_all_rows_even_through_shared_memory():
    x, y, reused = buffers(3)
    reused.shares = x
    assert layout(launch("a", [x], [y], whole=[x]), launch("b", [], [reused])) == [["a"], ["b"]]


def test_the_pieces_of_a_join_run_side_by_side_and_its_reader_waits_for_all():
    x, joined, z = buffers(3)
    pieces = [launch(name, [x], [joined], whole=[joined], family="join") for name in "ab"]
    assert layout(*pieces, launch("c", [joined], [z])) == [["a", "b"], ["c"]]


def test_nothing_is_written_beside_a_check():
    x, y = buffers(2)
    assert layout(launch("a", [x], [], checks=True), launch("b", [], [y])) == [["a"], ["b"]]
