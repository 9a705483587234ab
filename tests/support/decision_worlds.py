"""Simulated checkers whose true error rates are known, for judging the promises of `vcheck recommend`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from vcheck.stats.decisions.choosing import Chooser
from vcheck.stats.decisions.rules import Evidence

PREVALENCE = 0.4


@dataclass(frozen=True)
class World:
    """A checker's latent score is its skill times the label, plus noise of variance 1."""

    skills: tuple
    prices: tuple | None = None
    shared: float = 0.3
    """The part of the noise that the checkers have in common."""
    sizes: tuple = (1,)
    """A cluster has one of these sizes. Its answers share half their noise, and larger ones are easier."""
    copies: int = 1
    decimals: int | None = None
    gaps: float = 0.0
    """The share each of failed calls, of refusals and of answers with nothing to check."""

    def draw(self, answers, seed):
        rng, width = np.random.default_rng(seed), len(self.skills)
        sizes = rng.choice(self.sizes, round(answers / np.mean(self.sizes)))
        clusters = np.repeat(np.arange(len(sizes)), sizes)
        wrong = rng.random(len(clusters)) < PREVALENCE

        def noise(rows):
            common, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, width))
            return self.shared**0.5 * common + (1 - self.shared) ** 0.5 * own

        skills = np.array(self.skills) * (1 + (sizes[clusters, None] - np.mean(self.sizes)) / 20)
        latent = skills * (wrong[:, None] - 0.5) + (noise(len(sizes))[clusters] + noise(len(wrong))) / 2**0.5
        scores = expit(latent) if self.decimals is None else expit(latent).round(self.decimals)
        luck = rng.random(scores.shape)
        scores = np.select([luck < n * self.gaps for n in (1, 2, 3)], [np.nan, np.inf, -np.inf], scores)
        costs = np.broadcast_to(np.array(self.prices or np.nan) / 1000, scores.shape)
        evidence = Evidence(wrong, clusters, scores, np.isinf(scores), costs, costs * 1e5)
        return evidence.only(np.repeat(np.arange(len(wrong)), self.copies))

    @cached_property
    def _population(self):
        """So large a sample that its rates are the true ones, within about 0.001."""
        everyone = replace(self, copies=1).draw(200_000, seed=10**6)
        everyone = replace(everyone, scores=np.asfortranarray(everyone.scores))
        wrong, clusters = everyone.wrong, everyone.clusters
        bad, good, every = (
            rows / np.maximum(np.bincount(clusters, rows), 1)[clusters]
            for rows in (wrong, ~wrong, clusters >= 0)
        )
        return everyone.scores, np.array([bad, good, every * wrong, every], dtype=np.float32)

    def truth(self, rule, prevalence=None):
        """The miss rate, the false alarms and the precision, with every cluster counting equally."""
        scores, weights = self._population
        first, last = (scores[:, rule.checkers[stage]] for stage in (0, -1))
        flags, heard = last >= rule.threshold, ~np.isnan(first) & ~np.isnan(last)
        if rule.band:
            scored = np.isfinite(first)
            flags = (scored & (first >= rule.band[1])) | (flags & (~scored | (first >= rule.band[0])))
        flagged = weights @ (flags & heard)
        caught, false_alarms = flagged[:2] / (weights[:2] @ heard)
        precision = flagged[2] / flagged[3]
        if prevalence:
            precision = prevalence * caught / (prevalence * caught + (1 - prevalence) * false_alarms)
        return 1 - caught, false_alarms, precision

    def trials(self, targets, runs, answers=600):
        """A row per sample with a plan: the best one's true rates, and whether any plan broke its promise."""
        rows = []
        for seed in range(runs):
            choices = Chooser(self.draw(answers, seed), range(len(self.skills)), targets).choices()
            truths = [self.truth(choice.rule, targets.prevalence) for choice in choices]
            broken = any(
                missed > (targets.max_missed or 1) or precision < (targets.min_precision or 0)
                for missed, _, precision in truths
            )
            if choices:
                rows.append((*truths[0], broken, bool(choices[0].rule.band), choices[0].spend.usd_per_1000))
        return pd.DataFrame(rows, columns=["missed", "false_alarms", "precision", "broken", "cascade", "usd"])

    def records(self, answers, seed=0):
        """Score records of checkers c0, c1 and so on, with half of the clusters in dev."""
        evidence = self.draw(answers, seed)
        frames = []
        for checker, scores in enumerate(evidence.scores.T):
            gaps = [np.isnan(scores), scores == np.inf, scores == -np.inf]
            columns = {
                "id": [f"a{row:06}" for row in range(len(scores))],
                "checker": f"c{checker}",
                "score": np.where(np.isfinite(scores), scores, np.nan),
                "status": np.select(gaps, ["error", "refused", "no_score"], "ok"),
                "label": evidence.wrong.astype(int),
                "group": [f"g{cluster}" for cluster in evidence.clusters],
                "split": np.where(evidence.clusters % 2, "test", "dev"),
                "cost_usd": evidence.costs[:, checker],
                "latency_ms": evidence.latencies[:, checker],
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)
