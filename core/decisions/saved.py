"""A file that `recommend` or `fit` saved, as a checker."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from vcheck.decisions.blend import Blend
from vcheck.decisions.plan import Plan
from vcheck.decisions.recipe import RECIPE_VERSION, TRACE_LENGTH, Recipe
from vcheck.engine.combined import Combined
from vcheck.engine.keys import identity_hash
from vcheck.manifests.checker import BaseChecker, Verdict
from vcheck.manifests.errors import ConfigError
from vcheck.manifests.rows import Row

log = logging.getLogger("vcheck")

_FIX = "Save it again with `vcheck recommend` or `vcheck fit`."


def read_recipe(path: Path) -> Recipe:
    try:
        content = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        if isinstance(content, dict) and isinstance(content.get("v"), int) and content["v"] > RECIPE_VERSION:
            raise ConfigError(f"{path} was saved by a newer vcheck. Upgrade.")
        recipe: Recipe = msgspec.convert(content, Plan | Blend)
        return recipe
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not a saved checker: {error}. {_FIX}") from None


class SavedChecker(Combined):
    """It is named by its file, without the folder."""

    def __init__(self, path: Path, build: Callable[[str], BaseChecker]) -> None:
        self.name, self._path, self._recipe = path.name, path, read_recipe(path)
        self._made_from = frozenset((self._recipe.made_from or "").split())
        try:
            self.members = [build(member.checker) for member in self._recipe.members]
        except ConfigError as error:
            raise ConfigError(f"{error} It is among the `members` of {path}, named as -c takes it.") from None

    def prepare(self) -> None:
        """Its members are ready by now."""
        for saved, member in zip(self._recipe.members, self.members, strict=True):
            if isinstance(member, Combined):
                member.prepare()
            if saved.checker_hash not in (None, identity_hash(member)):
                log.warning(
                    "%s was made from scores of another %s (its model, wording, address or device has "
                    "changed), so its figures may no longer hold. Score again, and save it anew.",
                    self._path,
                    member.name,
                )
        rule = msgspec.to_builtins(self._recipe)
        self.identity = {key: value for key, value in rule.items() if key not in ("about", "made_from")} | {
            "members": [member.identity for member in self.members]
        }

    def wants_next(self, heard: Sequence[Verdict]) -> bool:
        return self._recipe.wants_next(heard)

    def decide(self, heard: Sequence[Verdict]) -> Verdict:
        return self._recipe.decide(heard)

    def has_seen(self, row: Row) -> bool | None:
        hashes = {each[:TRACE_LENGTH] for each in (row.question_hash, row.text_hash) if each}
        said = [
            None if self._recipe.made_from is None else not self._made_from.isdisjoint(hashes),
            *(member.has_seen(row) for member in self.members if isinstance(member, Combined)),
        ]
        if any(said):
            return True
        return None if None in said else False
