"""What an optimizer raises when it is built with settings that cannot work."""


class SettingError(ValueError, AssertionError):
    """Also an AssertionError, because that is what Caffe2 raises."""


def demand(condition: object, problem: str) -> None:
    if not condition:
        raise SettingError(problem)
