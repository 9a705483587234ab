"""A saved blend."""

from vcheck.decisions.recipe import Recipe


class Blend(Recipe, kw_only=True, tag="blend"):
    intercept: float
