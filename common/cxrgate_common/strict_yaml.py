"""The one YAML loader. It builds only plain values, and refuses a key that would silently replace an earlier one."""

import logging
import re
from typing import Any, NamedTuple

import yaml

from cxrgate_common import look_alikes

# Named so that the command line shows it with the evaluator's own warnings.
log = logging.getLogger("cxrgate.yaml")

MOST_CHARACTERS = 1 << 20
MOST_VALUES = 50_000
MOST_LEVELS = 50
"""These three hold for the document as it would be with every alias written out."""
_LONGEST_NUMBER = 1000
_MOST_WARNINGS = 5

_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_QUOTED_OR_COMMENT = re.compile(r""""[^"]*"|'[^']*'|(?<![^ ])#.*""")
_MERGE = "tag:yaml.org,2002:merge"


class YamlError(ValueError):
    """`problem` may quote the file, so it is not to be shown for one that holds secrets. Lines count from 1."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)
        self.problem = problem
        self.line = line


class RepeatedKeyError(YamlError):
    def __init__(self, key: str, line: int) -> None:
        super().__init__(f"`{key}` is given twice", line)
        self.key = key


class ExplainedYamlError(YamlError):
    """Its `problem` gives the cause and quotes nothing, so it is safe to show for any file."""


class _Size(NamedTuple):
    values: int
    characters: int
    levels: int


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._text = text
        self.doubts: list[ExplainedYamlError] = []
        self._sizes: dict[yaml.Node, _Size] = {}
        self._level = self._values = self._characters = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Counts as it reads, so that a file past a limit is refused before the rest is parsed."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        line, values, characters = event.start_mark.line + 1, self._values, self._characters
        self._level += 1
        self._check_limits(self._level, line)
        node = super().compose_node(parent, index)
        assert node is not None
        self._level -= 1
        if isinstance(event, yaml.AliasEvent):
            if node not in self._sizes:
                raise ExplainedYamlError("an alias refers to the value that holds it", line)
            self._values += self._sizes[node].values
            self._characters += self._sizes[node].characters
        else:
            self._values += 1
            if isinstance(node, yaml.ScalarNode):
                self._characters += len(node.value)
                self._check_scalar(node, line, is_value=index is not None)
            levels = 1 + max((self._sizes[child].levels for child in _children(node)), default=0)
            self._sizes[node] = _Size(self._values - values, self._characters - characters, levels)
        self._check_limits(self._level + self._sizes[node].levels, line)
        return node

    def _check_limits(self, levels: int, line: int) -> None:
        if levels > MOST_LEVELS:
            raise ExplainedYamlError(f"it is nested too deeply; the limit is {MOST_LEVELS} levels", line)
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            limit = f"{MOST_VALUES:,} values and {MOST_CHARACTERS:,} characters"
            raise ExplainedYamlError(f"it is too large; with any aliases written out, the limit is {limit}", line)

    def _check_scalar(self, node: yaml.ScalarNode, line: int, *, is_value: bool) -> None:
        # Converting a number takes time that grows with the square of its length.
        if node.tag in _NUMBERS and len(node.value) > _LONGEST_NUMBER:
            raise ExplainedYamlError(f"a number is too long; the limit is {_LONGEST_NUMBER:,} characters", line)
        source = self._text[node.start_mark.index : node.end_mark.index]
        if node.style is None and (found := look_alikes.IN_UNQUOTED_TEXT.search(source)):
            doubt = ExplainedYamlError(look_alikes.describe(found[0]), line + source.count("\n", 0, found.start()))
            if not is_value:
                raise doubt
            # A name or a prompt may really begin with a quotation mark.
            self.doubts.append(doubt)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        # Checked before `<<` merges other keys in, since those may be overridden.
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                if key.value in seen:
                    raise RepeatedKeyError(key.value, key.start_mark.line + 1)
                seen.add(key.value)
        return node


# Dates stay text: Azure's API versions look like them.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _look_alike(text: str, error: yaml.MarkedYAMLError) -> ExplainedYamlError | None:
    """The parser stumbles on the line of such a character, or on the next."""
    lines = text.split("\n")
    at = error.problem_mark.line if error.problem_mark else 0
    for index in (at, at - 1):
        syntax = _QUOTED_OR_COMMENT.sub("", lines[index]) if 0 <= index < len(lines) else ""
        if found := look_alikes.ANYWHERE.search(syntax):
            return ExplainedYamlError(look_alikes.describe(found[0]), index + 1)
    return None


def load_yaml(text: str, *, scalars_as_text: bool = False, source: object = "YAML") -> Any:
    """With `scalars_as_text`, `site: NO` is not false and `patient: 007` is not 7. Raises YamlError.

    `source` names the file in a warning.
    """
    if len(text) > MOST_CHARACTERS:
        raise ExplainedYamlError(f"it is too large; the limit is {MOST_CHARACTERS:,} characters")
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        for doubt in loader.doubts[:_MOST_WARNINGS]:
            log.warning("%s, %s. The value is read as it stands.", source, doubt)
        return node and (yaml.constructor.BaseConstructor() if scalars_as_text else loader).construct_document(node)
    except YamlError:
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise _look_alike(text, error) or YamlError(error.problem or "it is malformed", line) from error
    except yaml.reader.ReaderError as error:
        problem = f"it is not text: {look_alikes.describe(text[error.position])}"
        raise ExplainedYamlError(problem, text.count("\n", 0, error.position) + 1) from error
    except (ValueError, LookupError) as error:
        raise YamlError("a value does not fit its type") from error
