"""What a result says, from its tree of named items. Reports and JSON are both read into such a tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cxrgate.tables.patients import is_no_id
from cxrgate.task.session import decline_reason
from cxrgate.tasks.classify.results.codes import Code, CodeTable, Role, Sense

_NUMBERS = ("probability", "confidence", "certainty")
_HEADINGS = ("findings", "modifier")
_REASONS = ("unknown", "declined", "present")


@dataclass(frozen=True)
class Item:
    """A container has children and no value. An item with neither is a blank."""

    name: Code
    value: Code | None = None
    number: float | None = None
    unit: str = ""
    """Blank for a plain number, `%`, or a physical unit."""
    is_prose: bool = False
    children: Sequence["Item"] = ()


class Number(NamedTuple):
    role: Role
    value: float
    is_percent: bool
    name: Code


@dataclass
class Mention:
    """One statement about a class. That of a finding which the table ignores has no class."""

    class_name: str | None
    named_as_found: bool
    """As in "Finding: Pneumothorax", which says that it is present unless something else is stated."""
    presence: set[bool] = field(default_factory=set)
    numbers: list[Number] = field(default_factory=list)
    is_blank: bool = False


class Result:
    """One result of the product. `keys` has, for each kind of id, those that it gives."""

    def __init__(self, name: str, keys: dict[str, list[str]], items: Sequence[Item], codes: CodeTable) -> None:
        self.name, self.keys, self._codes = name, keys, codes
        self.mentions: list[Mention] = []
        self.unknown: set[Code] = set()
        """Codes that may bear on a finding, and whose meaning nobody has given."""
        self.passed_over: set[tuple[Code, Code]] = set()
        """The name and value of each other item that nothing explains."""
        self._declines: list[str] = []
        self._reasons: list[str] = []
        self._section(items, ())
        reason = "; ".join(dict.fromkeys(filter(None, self._declines + self._reasons)))
        self.declined = decline_reason(reason) if self._declines else None

    def _section(self, items: Sequence[Item], owners: Sequence[Mention]) -> None:
        """`owners` are the findings that a probability or a presence among the items is about."""
        heads = [item for item in items if self._head(item)]
        shared = None
        # A measurement group names one finding, beside its measurements. So does a JSON object.
        if len(heads) == 1 and (not owners or self._codes.of_name(heads[0].name).role == "modifier"):
            shared = self._named_finding(heads[0])
            owners = (*owners, shared)
        for item in items:
            if any(item is head for head in heads):
                self._section(item.children, (shared or self._named_finding(item),))
            else:
                self._item(item, owners)

    def _head(self, item: Item) -> bool:
        if item.value is None or item.is_prose or self._codes.of_name(item.name).role not in _HEADINGS:
            return False
        return self._codes.of_value(item.value).role not in ("findings", "succeeded", "declined")

    def _named_finding(self, head: Item) -> Mention:
        assert head.value is not None
        sense = self._codes.of_value(head.value)
        if sense.class_name is None and sense.role != "ignored":
            self.unknown.add(head.value)
        return self._mention(sense, named_as_found=True)

    def _mention(self, sense: Sense, *, named_as_found: bool = False) -> Mention:
        mention = Mention(sense.class_name, named_as_found, {False} if sense.role == "absent" else set())
        self.mentions += [mention] if mention.class_name else []
        return mention

    def _item(self, item: Item, owners: Sequence[Mention]) -> None:
        name = self._codes.of_name(item.name)
        value = self._codes.of_value(item.value) if item.value else Sense("unknown")
        if name.role == "ignored":
            return
        if name.role in ("image", "study", "accession") and item.value:
            self.keys.setdefault(name.role, []).append(item.value.value)
        elif name.role == "declined":
            self._decline(item)
        elif item.value and value.role == "declined" and not item.is_prose:
            self._declines.append(item.value.meaning or item.value.value)
        elif name.role == "reason" and item.value and not owners:
            self._reasons.append(item.value.value)
        elif name.class_name:
            self._about_class(item, name, owners)
        elif name.role in (*_NUMBERS, "presence", "negation") and not item.children:
            self._qualify(item, name.role, owners)
        else:
            self._other(item, name, value, owners)

    def _about_class(self, item: Item, name: Sense, owners: Sequence[Mention]) -> None:
        """The item is named for the finding, and its value or children say what of it."""
        if name.role == "absent":
            # "No pneumothorax: yes" is clear, but not "No pneumothorax: 0.3".
            if item.value and item.number is None and self._codes.of_value(item.value).role == "present":
                self._mention(name)
            else:
                self.unknown.add(item.name)
            return
        own = [owner for owner in owners if owner.class_name == name.class_name] or [self._mention(name)]
        if item.value or not item.children:
            self._qualify(item, "presence" if item.value and item.number is None else "probability", own)
        self._section(item.children, own)

    def _qualify(self, item: Item, role: Role, owners: Sequence[Mention]) -> None:
        value = self._codes.of_value(item.value).role if item.value else None
        if item.value is None:
            for owner in owners:
                owner.is_blank = True
        elif role in _NUMBERS and item.unit not in ("", "%"):
            # The size of a finding is no score, and is not a plain statement that it is there.
            self.unknown.add(item.name)
        elif role in _NUMBERS and item.number is not None and owners:
            for owner in owners:
                owner.numbers.append(Number(role, item.number, item.unit == "%", item.name))
        elif role not in _NUMBERS and value in ("present", "absent") and owners:
            for owner in owners:
                owner.presence.add((value == "present") != (role == "negation"))
        elif value not in ("succeeded", "ignored"):
            is_stray = item.number is not None if role in _NUMBERS else value in ("present", "absent")
            self.unknown.add(item.name if is_stray else item.value)

    def _other(self, item: Item, name: Sense, value: Sense, owners: Sequence[Mention]) -> None:
        """A heading, or an item that nothing explains. Findings under an unknown heading may be a history."""
        known = name.role in _HEADINGS or (name.role == "presence" and (not item.value or value.role == "succeeded"))
        before = len(self.mentions)
        self._section(item.children, () if name.role in _HEADINGS and not item.value else owners)
        if known:
            return
        is_measurement = item.unit not in ("", "%")
        may_be_finding = value.class_name or value.role in ("present", "absent", "doubtful") or item.number is not None
        if value.role == "doubtful" and item.value:
            self.unknown.add(item.value)
        elif len(self.mentions) > before or (not is_measurement and (may_be_finding or (owners and item.value))):
            self.unknown.add(item.name)
        elif item.value:
            self.passed_over.add((item.name, item.value))

    def _decline(self, item: Item) -> None:
        senses = [(each, self._codes.of_value(each.value).role) for each in _with_descendants(item) if each.value]
        switches = {role for each, role in senses if self._codes.of_name(each.name).role in ("declined", "presence")}
        # "Completed" may be said of the check that turned the image away, so a reason outweighs it.
        has_reason = any(
            self._codes.of_name(each.name).role in ("declined", "reason") and role in _REASONS
            for each, role in senses
            if each.value and not is_no_id(each.value.value)
        )
        if "absent" in switches or ("succeeded" in switches and not has_reason):
            return
        for each, role in senses:
            if each.value and role not in ("absent", "succeeded"):
                self._declines.append(
                    each.name.meaning if role == "present" else each.value.meaning or each.value.value
                )


def _with_descendants(item: Item) -> Iterator[Item]:
    yield item
    for child in item.children:
        yield from _with_descendants(child)
