"""What a task adds to the report: the files in its `report` folder, all of which are optional."""

import re
from pathlib import Path

import duckdb
import jinja2
from markupsafe import Markup

from cxrgate.errors import InputError
from cxrgate.files import read_text
from cxrgate.report import wording
from cxrgate.store import Row
from cxrgate.task.definition import Metric, Task
from cxrgate_common.strict_yaml import YamlError, load_yaml

_TEMPLATE_MISTAKES = (jinja2.TemplateError, duckdb.ProgrammingError, FileNotFoundError, TypeError, ValueError)
_DERIVED = {"gap": "Gap between groups in", "drop": "Drop in", "change": "Change in"}
# Where the gate's sentences, which are written for a terminal, name metrics by their keys.
_NAMED_METRICS = re.compile(
    r"(?:(?<=The interval of )|(?<=The intervals of ))[\w, ]+?(?= (?:is|are) driven by)"
    r"|(?<=, and their )\w+(?= is )|(?<=, which )\w+(?= cannot count)"
)


class TaskReport:
    """A task as templates see it."""

    def __init__(self, task: Task) -> None:
        self.name, self.title, self.metrics, self.metric = task.name, task.title, task.metrics, task.metric
        self.folder = task.folder / "report"
        words = _read_words(self.folder / "words.yaml")
        self.glossary = words.get("glossary", {})
        self._names = words.get("names", {})

    def in_words(self, key: str) -> str:
        """The reader's name for one of the task's own keys, such as a step or a kind of case."""
        return self._names.get(key) or wording.name(key)

    def subgroup(self, value: str) -> str:
        """A user's own value stays as it is."""
        return self._names.get(value, value)

    def criterion(self, description: str) -> str:
        """An acceptance criterion's stored description, with the metric's title in place of its name."""
        name, _, rest = description.partition(" ")
        rest = re.sub(r"than (baseline|readers) by (?=\S+$)", r"than the \1 by ", rest)
        rest = re.sub(
            r"(?:(?<=\()|(?<=, )|(?<=between ))(?:miss_rate|age_band)\b", lambda key: key[0].replace("_", " "), rest
        )
        return f"{self.metric_title(name)} {rest}"

    def metric_title(self, name: str) -> str:
        """For any name in the view `metrics`, whether the task declares it or not."""
        declared = {metric.name: metric for metric in self.metrics}
        base, _, suffix = name.rpartition("_")
        if name not in declared and base in declared and suffix in _DERIVED:
            return f"{_DERIVED[suffix]} {declared[base].in_a_sentence}"
        return declared[name].title if name in declared else self.in_words(name)

    def sentence(self, text: str) -> Markup:
        """A verdict's reason or a run's note, for a reader who has neither the policy's keys nor the database."""

        def titled(key: re.Match[str]) -> str:
            return Metric(key[0], self.metric_title(key[0])).in_a_sentence

        return wording.with_code(wording.plain(_NAMED_METRICS.sub(lambda keys: re.sub(r"\w+", titled, keys[0]), text)))

    def render(self, environment: jinja2.Environment, file: str, run: Row) -> Markup:
        """The task's own template of that name, or else the default one."""
        if not (self.folder / file).is_file():
            return Markup(environment.get_template(f"_default/{file}").render(run=run, task=self))
        try:
            return Markup(environment.get_template(f"{self.name}/{file}").render(run=run, task=self))
        except _TEMPLATE_MISTAKES as error:
            raise InputError(
                f"The task {self.name} cannot show {run['run']} with {self.folder / file}: {error}. Correct that "
                "template or its queries; a column that it computes with must be declared in a `-- Safe:` line."
            ) from error


def _read_words(path: Path) -> dict[str, dict[str, str]]:
    try:
        words = load_yaml(read_text(path), scalars_as_text=True) or {} if path.is_file() else {}
    except YamlError as error:
        raise InputError(f"{path} is not valid YAML: {error}; correct it.") from error
    if not isinstance(words, dict) or not all(
        key in ("names", "glossary") and isinstance(each, dict) for key, each in words.items()
    ):
        raise InputError(f"{path} may hold only `names` and `glossary`, each of them lines of `key: text`.")
    return words
