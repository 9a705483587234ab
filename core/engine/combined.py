"""A checker made of others, such as a cascade or a blend."""

from collections.abc import Iterable, Sequence

from vcheck.manifests.checker import BaseChecker, Verdict
from vcheck.manifests.rows import Row


class Combined(BaseChecker):
    """It makes no call of its own. Its members are asked in turn, each through the cache."""

    kind = "combined"
    members: Sequence[BaseChecker]

    def wants_next(self, heard: Sequence[Verdict]) -> bool:
        """Whether to ask the next member, after these verdicts of the earlier ones."""
        raise NotImplementedError

    def decide(self, heard: Sequence[Verdict]) -> Verdict:
        """The verdict, from final verdicts of the members that were asked."""
        raise NotImplementedError

    def has_seen(self, row: Row) -> bool | None:
        """Whether its rule was made from this row's question. None if that is unknown."""
        return None


def leaves(checkers: Iterable[BaseChecker]) -> list[BaseChecker]:
    """The checkers that do the calling, each once."""
    found = (leaves(each.members) if isinstance(each, Combined) else [each] for each in checkers)
    return list(dict.fromkeys(leaf for some in found for leaf in some))
