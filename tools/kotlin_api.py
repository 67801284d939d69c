"""Compare two lists of the SDK's public API, from Kotlin's binary-compatibility-validator.

What an app's source may rely on must stay. A function that has default arguments may gain
parameters at its end, as configs do, though that changes its signature in the JVM.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

CONTINUATION = "Lkotlin/coroutines/Continuation;"
RESTRICTIONS = {"final", "abstract", "protected"}


@dataclass(frozen=True)
class Member:
    modifiers: frozenset[str]
    name: str
    signature: str

    @property
    def supplies_defaults(self) -> bool:
        return self.name.endswith("$default") or "DefaultConstructorMarker" in self.signature


@dataclass
class Class:
    modifiers: frozenset[str]
    supertypes: set[str]
    members: list[Member] = field(default_factory=list)

    def has_defaults(self, name: str) -> bool:
        return any(
            member.supplies_defaults and member.name.removesuffix("$default") == name
            for member in self.members
        )


def parse(listing: str) -> dict[str, Class]:
    classes: dict[str, Class] = {}
    for head, body in re.findall(r"^(\S.*) \{\n((?:\t.*\n)*)\}", listing, re.M):
        declaration, _, supertypes = head.partition(" : ")
        *modifiers, name = declaration.split()
        classes[name] = Class(frozenset(modifiers), set(supertypes.replace(",", " ").split()))
        for line in body.splitlines():
            *modifiers, member, signature = line.split()
            classes[name].members.append(Member(frozenset(modifiers), member, signature))
    return classes


def is_as_free(old: frozenset[str], new: frozenset[str]) -> bool:
    return old - RESTRICTIONS <= new and new - old <= {"public"}


def has_grown(old: str, new: str) -> bool:
    """Whether a signature has only gained parameters after those that Kotlin shows."""
    parts = re.fullmatch(rf"(\(.*?)((?:{CONTINUATION})?\).+)", old)
    return bool(parts and new.startswith(parts[1]) and new.endswith(parts[2]))


def is_kept(old: Member, owner: Class) -> bool:
    if old.supplies_defaults:
        return owner.has_defaults(old.name.removesuffix("$default"))
    # A constructor with no parameters stands for one in which each has a default.
    may_grow = owner.has_defaults(old.name) and (old.name, old.signature) != ("<init>", "()V")
    return any(
        new.name == old.name
        and is_as_free(old.modifiers, new.modifiers)
        and (
            new.signature == old.signature or (may_grow and has_grown(old.signature, new.signature))
        )
        for new in owner.members
    )


def breaks(baseline: str, listing: str) -> Iterator[str]:
    classes = parse(listing)
    for name, old in parse(baseline).items():
        new = classes.get(name)
        if not new:
            yield f"{name} is gone"
            continue
        if not (is_as_free(old.modifiers, new.modifiers) and old.supertypes <= new.supertypes):
            yield f"{name} has other modifiers or supertypes"
        for member in old.members:
            if not is_kept(member, new):
                yield f"{name}.{member.name} {member.signature} has changed or is gone"
        is_open = "interface" in old.modifiers or any(m.name == "<init>" for m in old.members)
        for member in new.members:
            if is_open and "abstract" in member.modifiers and member not in old.members:
                yield f"{name}.{member.name} is new, and an app's subclass would have to define it"
