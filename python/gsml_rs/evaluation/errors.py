"""Errors in the settings of an evaluation."""


class SettingError(ValueError):
    """The message starts with the name of a Python parameter, which the command replaces by its option."""

    def __init__(self, parameter: str, problem: str) -> None:
        super().__init__(parameter, problem)
        self.parameter, self.problem = parameter, problem

    def __str__(self) -> str:
        return f"{self.parameter} {self.problem}"
