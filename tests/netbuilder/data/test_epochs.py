import itertools
import threading

import pyarrow as pa
import pyarrow.parquet
import pytest

import workspace
from netbuilder import checkpoint, data, files, model_helper
from netbuilder.data import epochs, text_files
from operators import NetError, NetWarning
from tests.netbuilder.data.logs import written

FEATURES = {"n": data.Ids("n", "integer"), "copies": data.Ids("copies", "integer", split=" ")}
PARTS = range(40), range(40, 43), range(43, 101)
SHUFFLED = {"seed": 3, "shuffle_rows": 16}


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(epochs, "_LEAST_ROWS", 10)
    texts = ("n,copies\n" + "".join(f"{n},{f'{n} ' * (n % 3)}\n" for n in part) for part in PARTS)
    return [written(tmp_path, text, f"{number}.csv") for number, text in enumerate(texts)]


def numbers(batches):
    found = []
    for batch in batches:
        found.append(batch["n"].tolist())
        assert batch["copies"].tolist() == [n for n in found[-1] for _ in range(n % 3)]
        assert batch["copies_lengths"].tolist() == [n % 3 for n in found[-1]]
    return found


def flat(lists):
    return list(itertools.chain(*lists))


def test_without_a_seed_each_epoch_is_in_order(logs):
    reader = data.Reader(logs, FEATURES, 25)
    for epoch in 1, 2:
        assert numbers(reader) == [list(range(start, min(start + 25, 101))) for start in range(0, 101, 25)]
        assert reader.epoch == epoch


def test_the_order_follows_from_the_seed_and_the_epoch_alone(logs):
    reader = data.Reader(logs, FEATURES, 7, **SHUFFLED)
    first, second = flat(numbers(reader)), flat(numbers(reader))
    assert sorted(first) == sorted(second) == list(range(101)) and first != second
    assert first != flat(numbers(data.Reader(logs, FEATURES, 7, seed=4, shuffle_rows=16)))
    for path, part in zip(logs, PARTS):
        pyarrow.parquet.write_table(pa.table({"n": part, "copies": [[n] * (n % 3) for n in part]}), path)
    assert flat(numbers(data.Reader(logs, FEATURES, 30, **SHUFFLED))) == first


@pytest.mark.parametrize(("ranks", "batch_size"), [(2, 5), (3, 11), (3, 4), (4, 50), (7, 1)])
def test_ranks_have_equally_many_batches_and_together_every_row(logs, ranks, batch_size):
    shares = [numbers(data.Reader(logs, FEATURES, batch_size, share=(r, ranks), **SHUFFLED)) for r in range(ranks)]
    steps = list(zip(*shares, strict=True))
    assert flat(map(flat, steps)) == flat(numbers(data.Reader(logs, FEATURES, 9, **SHUFFLED)))
    assert all(len(batch) == batch_size for step in steps[:-1] for batch in step)
    assert all(0 < len(batch) <= batch_size + 1 for batch in steps[-1])


def test_fewer_rows_than_ranks_are_refused(logs):
    with pytest.raises(files.FileError, match="3 rows are too few for 4 ranks"):
        list(data.Reader(logs[1], FEATURES, 1, share=(0, 4)))


def started(logs, batch_size=7, **options):
    model = model_helper.ModelHelper("reading")
    reader = data.Reader(logs, FEATURES, batch_size, model=model, **options)
    workspace.ResetWorkspace()
    return model, reader


@pytest.mark.parametrize("options", [{}, SHUFFLED])
@pytest.mark.parametrize("stop", [1, 7, 13, 15])
def test_a_resumed_run_sees_the_same_batches(logs, tmp_path, options, stop):
    model, reader = started(logs, **options)
    numbers(reader)
    numbers(itertools.islice(reader, stop))
    checkpoint.save(model, tmp_path / "saved")
    rest, following = numbers(reader), numbers(reader)
    assert len(rest) == 15 - stop

    model, reader = started(logs, **options)
    checkpoint.restore(model, tmp_path / "saved")
    assert reader.epoch == 1 and (numbers(reader), numbers(reader)) == (rest, following)

    halves = []
    for rank in 0, 1:
        model, reader = started(logs, 50, share=(rank, 2), **options)
        checkpoint.restore(model, tmp_path / "saved")
        halves += numbers(reader)
    assert flat(halves) == flat(rest)


def test_a_resumed_run_does_not_parse_the_files_that_it_has_passed(logs, tmp_path, monkeypatch):
    model, reader = started(logs)
    numbers(itertools.islice(reader, 9))
    checkpoint.save(model, tmp_path / "saved")
    model, reader = started(logs)
    checkpoint.restore(model, tmp_path / "saved")
    opened, tables = [], text_files.tables
    monkeypatch.setattr(text_files, "tables", lambda file, *rest: opened.append(file.name) or tables(file, *rest))
    assert flat(numbers(reader)) == list(range(63, 101)) and opened == [str(logs[2])]


def test_a_position_in_other_files_is_not_taken(logs, tmp_path):
    model, reader = started(logs)
    next(iter(reader))
    checkpoint.save(model, tmp_path / "saved")
    model, reader = started(logs[2])
    with pytest.warns(NetWarning, match="other files"):
        checkpoint.restore(model, tmp_path / "saved")
    assert flat(numbers(reader)) == list(PARTS[2])


def test_a_loop_does_not_carry_on_after_a_restore(logs, tmp_path):
    model, reader = started(logs)
    checkpoint.save(model, tmp_path / "saved")
    with pytest.raises(NetError, match="has moved the reader"):
        for _ in reader:
            checkpoint.restore(model, tmp_path / "saved")


@pytest.mark.parametrize(("on_terminal", "rank"), [(True, 0), (True, 1), (False, 0)])
def test_only_the_first_rank_shows_progress_and_only_on_a_terminal(logs, capsys, monkeypatch, on_terminal, rank):
    monkeypatch.setattr("sys.stderr.isatty", lambda: on_terminal)
    monkeypatch.setattr("netbuilder.data.reader.QUIET_SECONDS", 0)
    list(data.Reader(logs, FEATURES, 5, share=(rank, 2)))
    assert ("epoch 1" in capsys.readouterr().err) == (on_terminal and rank == 0)


def test_it_reads_only_a_little_ahead_and_leaves_no_thread(tmp_path, monkeypatch):
    monkeypatch.setattr(epochs, "_LEAST_ROWS", 10)
    monkeypatch.setattr(text_files, "BLOCK", 64)
    monkeypatch.setattr(text_files, "_HEAD", 64)
    parsed, rows = [], text_files._rows
    monkeypatch.setattr(text_files, "_rows", lambda *arguments: parsed.append(1) or rows(*arguments))
    assert numbers([next(iter(data.Reader(written(tmp_path, "n,copies\n" + "3,\n" * 9000), FEATURES, 2)))]) == [[3, 3]]
    while threads := [thread for thread in threading.enumerate() if thread.name.startswith("netbuilder-read")]:
        threads[0].join()
    assert len(parsed) < 20
