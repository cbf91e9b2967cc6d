"""Exceptions for failures that the user can put right."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_TYPES = ("bool", "int", "float", "str")


class UserError(ValueError):
    """Bad input or a bad environment. The message names the cause, one line for each.

    Examples:
        >>> ManifoldClassifier(patience=3).fit(np.tile(np.eye(3), (4, 1, 1)), [0, 1, 0, 1])
        Traceback (most recent call last):
        manifoldnorm.errors.UserError: patience needs validation samples: add validation=0.1, say
    """


class NewerFormatError(UserError):
    """A file from a later release. It is never treated as damaged, so never replaced."""


def first_line(error: BaseException) -> str:
    """Another library's error, as part of a message of one line."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def first_problem(error: "ValidationError", prefix: str = "") -> str:
    """One line on the first value that failed validation, its key starting with `prefix`."""
    problem, *others = error.errors()
    # The members of a union add their type, such as "list[int]", to the location.
    steps = [step for step in map(str, problem["loc"]) if "[" not in step and step not in _TYPES]
    key = prefix + ".".join(steps)
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{key} is not a setting"
    if problem["type"].startswith("missing"):
        return f"{key} is missing"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if len(steps) < len(problem["loc"]):
        reason += "".join(
            other["msg"].replace("Input should be", ", or")
            for other in others
            if other["loc"][:-1] == problem["loc"][:-1]
            and other["msg"].startswith("Input should be")
        )
    if isinstance(problem["input"], dict):
        return f"{key}: {reason}" if key else reason
    return f"{key}={problem['input']}: {reason}"
