import threading

import pytest

import brew
from brew import registry
from netbuilder import model_helper


@pytest.fixture
def model(monkeypatch):
    def settings(model, order=None, a=1, b=2):
        return order, a, b

    monkeypatch.setattr(registry, "_helpers", dict(registry._helpers))
    brew.Register(settings)
    return model_helper.ModelHelper(arg_scope={"a": 10})


def test_a_call_beats_the_scope_which_beats_the_model(model):
    assert brew.settings(model) == ("NCHW", 10, 2)
    with brew.arg_scope([brew.settings, brew.relu], a=20, b=30):
        with brew.arg_scope(brew.settings, b=40):
            assert brew.settings(model) == ("NCHW", 20, 40)
            assert brew.settings(model, "NHWC", b=50) == ("NHWC", 20, 50)
        assert brew.settings(model=model) == ("NCHW", 20, 30)


def test_a_scope_ends_with_an_exception_and_belongs_to_its_thread(model):
    seen = []
    with pytest.raises(KeyError), brew.arg_scope(brew.settings, b=30):
        thread = threading.Thread(target=lambda: seen.append(brew.settings(model)))
        thread.start()
        thread.join()
        raise KeyError
    assert seen == [brew.settings(model)] == [("NCHW", 10, 2)]


def test_helpers_are_known_by_name(model):
    assert brew.has_helper("settings") and brew.has_helper(brew.loop) and not brew.has_helper("absent")
    with pytest.raises(AttributeError, match="'fc' already"):
        brew.Register(brew.fc)
    with pytest.raises(AttributeError, match="Did you mean 'max_pool'"):
        brew.maxpool(model)
    with pytest.raises(AttributeError, match="not supported"):
        brew.packed_fc(model)
    with pytest.raises(TypeError, match="takes a helper"), brew.arg_scope("conv", pad=1):
        pass
