"""The statistics, against SciPy, against answers on paper, and against RegMix's runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from corpus_assets.trials import fit, mixtures
from corpus_assets.trials.noise import CHANCE, Measure
from corpus_assets.trials.verdicts import propose

NAMES = "abcd"
BEST = np.array([0.5, 0.3, 0.15, 0.05])
RATES = np.array([2.0, 3.0, 4.0, 5.0])
LAWS = {  # each source's loss; their mean is least at BEST
    "log-linear": lambda p: 2 + np.exp(-RATES * (p - BEST)) / RATES,
    "logarithm": lambda p: 3 - BEST * np.log(p + 1e-3),
    "power": lambda p: 1 + (BEST + 0.02) ** 1.5 / np.sqrt(p + 0.02),
    "square": lambda p: 1 + (p - BEST) ** 2,
    "distance": lambda p: np.full(4, 2 + ((p - BEST) ** 2).sum()),
}


def proposed(law, limits=(1000,) * 4, noise=0.0, seed=0):
    plenty, chance = dict.fromkeys(NAMES, 10**6), np.random.default_rng(seed)
    tried = [mixtures.spread(run, seed, plenty, 10**6) for run in range(24)]
    losses = (
        law(np.array([*each.values()]) / 10**6) + chance.normal(0, noise, 4) for each in tried
    )
    runs = [dict(zip(NAMES, each, strict=True)) for each in losses]
    limits = dict(zip(NAMES, limits, strict=True))
    return propose(tried, runs, dict.fromkeys(NAMES, 0.25), plenty, limits, 1000, None)


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("law", LAWS)
def test_the_best_mixture_on_paper_is_found(law, noise):
    for seed in range(2):
        found = proposed(LAWS[law], noise=noise, seed=seed)
        assert [*found["proposed"]["mix"].values()] == pytest.approx(BEST, abs=0.05)
        assert found["rank_correlation"] > 0.9


def test_what_a_scarce_source_cannot_give_goes_to_the_others_as_on_paper():
    mix = [*proposed(LAWS["logarithm"], limits=(200, 1000, 1000, 1000))["proposed"]["mix"].values()]
    assert mix[0] == 0.2
    assert mix[1:] == pytest.approx(BEST[1:] * 0.8 / 0.5, abs=0.02)


def test_a_fit_to_noise_does_not_rank_the_runs_that_it_did_not_see():
    ranks = [proposed(np.ones_like, noise=0.1, seed=n)["rank_correlation"] for n in range(6)]
    assert max(ranks) < 0.6 and np.mean(ranks) < 0.15


def test_a_fit_to_regmixs_small_runs_ranks_its_large_ones(samples):
    def table(name):
        return np.genfromtxt(samples / f"mixtures/{name}.csv", delimiter=",", skip_header=1)[:, 1:]

    header = (samples / "mixtures/train_pile_loss_1m.csv").read_text().split()[0].split(",")
    column = header.index("metric/the_pile_pile_cc_val_loss") - 1
    (law,) = fit.fit(table("train_mixture_1m"), table("train_pile_loss_1m")[:, [column]])
    for size, least in (("60m", 0.95), ("1B", 0.9)):
        measured = table(f"test_pile_loss_{size}")[:, column]
        assert stats.spearmanr(law(table(f"test_mixture_{size}")), measured).statistic >= least


def test_the_rank_correlation_is_spearmans_also_with_ties():
    first, second = np.random.default_rng(0).integers(6, size=(2, 30)).astype(float)
    assert fit.rank_correlation(first, second) == pytest.approx(stats.spearmanr(first, second)[0])
    assert fit.rank_correlation(first, np.ones(30)) == 0


@pytest.mark.parametrize("seeds", [2, 3, 10, 100])
def test_a_winner_is_named_where_students_test_names_one(seeds):
    chance = np.random.default_rng(seeds)
    a = chance.normal(size=(100, seeds))
    b = chance.normal(size=(100, seeds)) + np.linspace(0, 30 / seeds**0.75, 100)[:, None]
    test = stats.ttest_ind(a, b, axis=1)
    beats = [
        Measure.of(x).beats(Measure.of(y)) for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    assert beats == list((test.pvalue < CHANCE) & (test.statistic < 0)) and 10 < sum(beats) < 95


@given(st.lists(st.tuples(st.floats(0, 9), st.integers(0, 50)), min_size=1, max_size=6), st.data())
def test_a_division_is_exact_and_within_each_limit(sources, data):
    weights, limits = (dict(enumerate(each)) for each in zip(*sources, strict=True))
    total = data.draw(st.integers(0, sum(limits.values())))
    counts = mixtures.divided(weights, limits, total)
    assert sum(counts.values()) == total and all(0 <= counts[n] <= limits[n] for n in limits)
    due = {n: total * weight / (sum(weights.values()) or 1) for n, weight in weights.items()}
    if sum(weights.values()) > 1e-6:
        assert all(counts[n] >= min(due[n], limits[n]) - 1.001 for n in limits)
