"""The one family of exceptions that supervox raises on purpose, and its one warning."""

from collections.abc import Mapping


class SupervoxError(Exception):
    """Bad input or an impossible request. The message names the file, the cause and the remedy."""


class BadRecordingsError(SupervoxError):
    """Every unusable recording of a list at once; `problems` maps each id to its message."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(problems)
        self.problems = dict(problems)

    def __str__(self) -> str:
        lines = "".join(f"\n  {name}: {cause}" for name, cause in self.problems.items())
        return (
            f"{len(self.problems)} recording(s) cannot be used; mend them, or pass --skip-bad "
            f"to go on without them:{lines}"
        )


class SupervoxWarning(UserWarning):
    """The job went on, but not quite as asked."""
