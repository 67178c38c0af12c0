"""The one YAML loader. It builds only plain values, and refuses a key that would silently replace an earlier one."""

from typing import Any

import yaml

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


class _Loader(yaml.SafeLoader):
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


def load_yaml(text: str, *, scalars_as_text: bool = False) -> Any:
    """With `scalars_as_text`, `site: NO` is not false and `patient: 007` is not 7. Raises YamlError."""
    try:
        if not scalars_as_text:
            return yaml.load(text, _Loader)
        node = yaml.compose(text, _Loader)
        return node and yaml.constructor.BaseConstructor().construct_document(node)
    except YamlError:
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise YamlError(error.problem or "it is malformed", line) from error
    except yaml.YAMLError as error:
        raise YamlError("it is not text") from error
    except (ValueError, LookupError) as error:
        raise YamlError("a value does not fit its type") from error
    except RecursionError as error:
        raise YamlError("it is nested too deeply") from error
