"""A region of any shape: where a fitted surface reaches the level. Held-out runs rate both the fit and the region."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Flags, Floats, ratio
from analysis.design import Design
from analysis.regions import surface
from analysis.regions.assessment import Assessment, Region, rated
from analysis.regions.boxes import Box
from analysis.regions.surface import Surface, features
from analysis.space import Scale, category_text, scales
from analysis.statistics.evidence import Evidence, gather, of_convergence
from analysis.statistics.scores import summarise

FEWEST_CELLS = 24
MOST_CELLS = 200_000
BATCHES = 4  # in which the held-out points rate the region
BAND, LEAN = 0.12, 0.7  # the fraction of the space that gets refined points, and its offset in log-odds


@dataclass(frozen=True)
class Fit:
    design: Design
    scales: list[Scale]
    surface: Surface  # through all the runs
    ends: tuple[float, float]  # of the cells' gains, which no prediction passes
    level: float
    predicted: Floats  # by cell
    explained: float  # of the variance between held-out cells
    volume: float
    region: Region

    def predict(self, at: Floats) -> Floats:
        return self.design.sign * np.clip(self.surface(at), *self.ends)

    @property
    def in_region(self) -> Flags:
        return np.asarray(self.design.sign * (self.predicted - self.level) >= 0)


def is_called_for(evidence: Evidence) -> bool:
    """A grid's map shows its regions' shapes as it is."""
    with_runs = int((~np.isnan(evidence.gains).all(axis=1)).sum())
    is_scattered = evidence.design.sampler != "grid" and not evidence.design.pruned_by
    return is_scattered and with_runs >= FEWEST_CELLS and len(evidence.gains) <= MOST_CELLS


def through(evidence: Evidence, gains: Floats, like: Surface | None = None) -> Surface:
    """Returns the surface through some of the evidence's gains."""
    design, runs = evidence.design, np.sum(~np.isnan(gains), axis=1)
    return surface.fit(
        features(evidence.scales), summarise(gains, design.summary_statistic), runs, not design.scored, like
    )


def fitted(assessment: Assessment) -> Fit | None:
    """Each held-out run rates the region as it was before that run was seen. The region is then drawn from all."""
    evidence, design = assessment.evidence, assessment.design
    at, apart, finding = features(evidence.scales), evidence.held_out_points, evidence.finding_gains()
    if not apart.any():  # a study whose cells share their seeds holds out seeds, but the fit needs cells
        apart = np.random.default_rng(0).permutation(len(apart)) % 2 == 1
    truth = summarise(evidence.tamed, design.summary_statistic)
    if np.isnan(finding[~apart]).all() or np.isnan(assessment.level):
        return None
    # The kernel never sees the cells that rate the fit.
    tuned = through(evidence, np.where(apart[:, None], np.nan, finding))
    blind = through(evidence, finding, tuned)(at) if design.paired else _one_batch_ahead(evidence, tuned, at)
    whole = through(evidence, evidence.tamed, tuned)
    ends = (float(np.nanmin(truth)), float(np.nanmax(truth))) if design.scored else (0.0, 1.0)
    gains, rating, level = whole(at), apart & ~np.isnan(truth), design.sign * assessment.level
    errors = (np.clip(whole.without_own(gains), *ends) - truth)[rating]
    explained = 1 - float(ratio(np.sum(errors**2), rating.sum() * truth[rating].var())) if rating.sum() > 1 else np.nan
    even = evidence.planned & design.even
    region = rated(evidence, Box({}, {}, "", (), blind >= level, {}), level, 1 - design.confidence)
    volume, predicted = float(ratio(np.sum(even & (gains >= level)), even.sum())), design.sign * np.clip(gains, *ends)
    return Fit(design, evidence.scales, whole, ends, assessment.level, predicted, explained, volume, region)


def _one_batch_ahead(evidence: Evidence, tuned: Surface, at: Floats) -> Floats:
    """Predicts each batch of held-out points from the points that are not held out, and from the batches before it.

    No point has a say in whether it lies in the region, yet most are placed by more than half of the study.
    """
    batch = np.where(evidence.held_out_points, np.random.default_rng(0).permutation(len(at)) % BATCHES, -1)
    predicted = tuned(at)
    for number in np.unique(batch[batch > 0]):
        earlier = np.where(batch[:, None] < number, evidence.tamed, np.nan)
        predicted[batch == number] = through(evidence, earlier, tuned)(at[batch == number])
    return predicted


def near_contour(design: Design, cells: pd.DataFrame, runs: pd.DataFrame, candidates: pd.DataFrame) -> Flags:
    """Marks the candidate settings that lie nearest to the contour of convergence, or none if all runs agree.

    While the surface falls short of the threshold, that is its highest part. Held-out runs have no part in this, so
    they can still rate the final region.
    """
    evidence = gather(of_convergence(design), cells.sort_values("cell_id"), runs)
    known = (gains := evidence.finding_gains())[~np.isnan(gains)]
    if not len(known) or not np.ptp(known):
        return np.zeros(len(candidates), bool)
    odds = special.logit(through(evidence, gains)(features(scales(design, candidates))).clip(1e-9, 1 - 1e-9))
    # At a sharp edge the contour lies on the good side of the gap between points, so the band leans the other way.
    distances = np.abs(odds - special.logit(design.probability) + LEAN)
    return np.asarray(distances <= np.quantile(distances, BAND))


def table(fits: list[Fit]) -> pd.DataFrame:
    return pd.DataFrame(
        {"measure": fit.design.objective, "level": fit.level, "explained": fit.explained, "volume": fit.volume}
        | {"holds": fit.region.holds, "average": fit.region.estimate}
        | {"average_low": fit.region.low, "average_high": fit.region.high, "held_out": fit.region.units}
        for fit in fits
    )


def predict(fit: Fit, settings: pd.DataFrame) -> Floats:
    """Refuses settings that lie outside the space searched, where the surface knows nothing."""
    names = [scale.name for scale in fit.scales]
    if unknown := [name for name in settings.columns if name not in names]:
        raise ValueError(f"{unknown[0]} is not an axis; the axes are {', '.join(names)}")
    settings = settings.reindex(columns=names)
    for scale in fit.scales:
        given = settings[scale.name].dropna()
        if len(given) < len(settings) and not np.isnan(scale.position).any():
            raise ValueError(f"a setting needs a value of {scale.name}")
        if scale.axis.categorical:
            known = given.map(category_text).isin(list(map(category_text, scale.axis.values or ())))
        else:
            known = pd.to_numeric(given, errors="coerce").between(scale.levels[0], scale.levels[-1])
        if not known.all():
            raise ValueError(f"{scale.name} = {given[~known].iloc[0]} lies outside the space searched")
    return fit.predict(features(scales(fit.design, settings)))
