"""Splitting a manifest among jobs that know nothing of each other."""

import hashlib
import re
from typing import NamedTuple

import msgspec

from vcheck.manifests.errors import ConfigError
from vcheck.manifests.rows import Row


class Shard(NamedTuple):
    number: int
    """From 0, as Kubernetes and most schedulers count."""
    of: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(text).strip())
        if not match or not int(match[2]):
            raise ConfigError(f"the shard {text!r} is not I/N. For the first of four, write 0/4.")
        shard = cls(int(match[1]), int(match[2]))
        if shard.number >= shard.of:
            raise ConfigError(
                f"there is no shard {shard}: shards count from 0. "
                f"Run 0/{shard.of} to {shard.of - 1}/{shard.of}."
            )
        return shard

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    @property
    def suffix(self) -> str:
        return f"-shard{self.number}of{self.of}"

    def holds(self, row: Row) -> bool:
        """Goes by the text that every checker reads, so rows that share a verdict share a shard.

        Shards made by different releases must fit together: never change this.
        """
        digest = hashlib.sha256(msgspec.json.encode((row.text.contexts, row.text.answer))).digest()
        return int.from_bytes(digest[:8]) % self.of == self.number
