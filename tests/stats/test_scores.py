from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests

from rubricate.stats import agreement
from rubricate.stats.agreement import cohen_kappa, krippendorff_alpha, pairwise_agreement
from rubricate.stats.annotators import alternative_annotator_test
from rubricate.stats.intervals import proportion
from rubricate.stats.paired import benjamini_yekutieli, paired_test
from rubricate.stats.scores import (
    confusion_matrix,
    label_scores,
    number_scores,
    ordinal_scores,
    set_scores,
)

ARTICLES = Path(__file__).parents[1] / "data/future-of-coding"


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def noisy(rng, labels, accuracy):
    return np.where(rng.random(labels.shape) < accuracy, labels, rng.permutation(labels))


def test_future_of_coding_gives_the_published_figures():
    table = pd.read_csv(ARTICLES / "future-of-coding.csv")
    runs = pd.read_csv(ARTICLES / "table3.csv", index_col="metric").groupby(["run", "gold"])
    assert len(runs) == 32
    for (run, gold), figures in runs:
        s = label_scores(*table[[run, gold]].dropna().to_numpy(int).T, 2)
        for label, scores in enumerate(s.per_category):
            for metric in ("precision", "recall", "f1"):
                published = figures.published[f"{metric}_{label}"]
                assert getattr(scores, metric).value == approx(published, abs=0.00501)
        expected = figures.recomputed[["accuracy", "f1_macro", "kappa"]].tolist()
        assert [s.accuracy.value, s.macro_f1, s.kappa.value] == approx(expected, abs=1e-6)


def test_weighted_scores_match_scikit_learn(rng):
    gold, w = rng.integers(4, size=300), rng.uniform(1, 9, 300)
    model = np.where(rng.random(300) < 0.1, -1, noisy(rng, gold, 0.7))
    s, by = label_scores(model, gold, 4, weights=w), {"sample_weight": w}
    assert s.accuracy.value == approx(metrics.accuracy_score(gold, model, **by))
    assert s.kappa.value == approx(metrics.cohen_kappa_score(gold, model, **by))
    assert s.macro_f1 == approx(
        metrics.f1_score(gold, model, labels=range(4), average="macro", **by)
    )
    assert s.majority_baseline == approx(max(w[gold == c].sum() for c in range(4)) / w.sum())
    table = metrics.confusion_matrix(gold, model, labels=[0, 1, 2, 3, -1], **by)[:4]
    assert confusion_matrix(model, gold, 4, weights=w) == approx(table)


def test_a_few_heavy_rows_without_errors_leave_room_for_errors():
    # Five rows stand for 30% of the corpus; all five are right 8% of the time at 40% errors.
    weights = np.repeat([600, 70 / 3], [5, 300])
    assert proportion(np.ones(305), weights=weights).low < 1 - 0.3 * 0.4


def test_ordinal_and_number_scores(rng):
    gold, w = rng.integers(5, size=200), rng.integers(1, 4, 200)
    model = noisy(rng, gold, 0.6)
    a, b = np.repeat(model, w), np.repeat(gold, w)
    s = ordinal_scores(model, gold, weights=w)
    assert s.quadratic_kappa.value == approx(metrics.cohen_kappa_score(a, b, weights="quadratic"))
    assert s.spearman == approx(stats.spearmanr(a, b).statistic)
    assert s.mean_absolute_error == approx(metrics.mean_absolute_error(a, b))
    assert number_scores(model, gold, weights=w).pearson == approx(stats.pearsonr(a, b).statistic)

    s = number_scores(np.array([1.1, np.nan, -2, 4]), np.array([1.0, 2, -2, 3]), tolerance=0.1)
    assert (s.n_missing, s.accuracy.value, s.bias) == (1, 0.5, approx(1.1 / 3))
    assert ordinal_scores(np.array([-1, 1]), np.array([0, 0])).within_one.value == 0.5


def test_set_scores(rng):
    gold = 1.0 * (rng.random((200, 4)) < 0.3)
    model = noisy(rng, gold, 0.8)
    s = set_scores(model, gold)
    assert s.accuracy.value == approx(metrics.accuracy_score(gold, model))
    assert s.micro_f1 == approx(metrics.f1_score(gold, model, average="micro"))
    assert s.macro_f1 == approx(metrics.f1_score(gold, model, average="macro"))
    overlap = metrics.jaccard_score(gold, model, average="samples", zero_division=1)
    assert s.jaccard.value == approx(overlap)
    unanswered = set_scores(np.full((1, 2), np.nan), np.zeros((1, 2)))
    assert (unanswered.n_missing, unanswered.accuracy.value, unanswered.jaccard.value) == (1, 0, 0)


def test_kappa_interval_meets_the_large_sample_one(rng):
    a = rng.integers(3, size=5000)
    b = noisy(rng, a, 0.6)
    ours, theirs = cohen_kappa(a, b), cohens_kappa(metrics.confusion_matrix(a, b))
    assert (ours.low, ours.high) == approx((theirs.kappa_low, theirs.kappa_upp), abs=0.003)
    assert ours == cohen_kappa(a, b)
    perfect = cohen_kappa(a[:20], a[:20])
    assert perfect.low < 0.9 < perfect.value == perfect.high == 1


def test_alpha_for_sets(rng, monkeypatch):
    sets = 1.0 * (rng.random((60, 2, 9)) < 0.3)
    sets[:40, 1] = sets[:40, 0]
    gaps = metrics.pairwise_distances(sets.reshape(120, 9) == 1, metric="jaccard")
    expected = 1 - np.diag(gaps, 1)[::2].mean() / (gaps.sum() / (120 * 119))
    sets = np.vstack([sets, [[np.ones(9), np.full(9, np.nan)]]])
    assert krippendorff_alpha(sets, "set").value == approx(expected)
    monkeypatch.setattr(agreement, "EXACT_SETS", 40)
    assert krippendorff_alpha(sets, "set").value == approx(expected, abs=0.02)


def test_pairwise_agreement_skips_rows_with_one_code():
    codes = np.array([[0, 0, 1], [2, 2, -1], [1, -1, -1], [0, 1, 2]])
    assert pairwise_agreement(codes).value == approx((1 / 3 + 1 + 0) / 3)


def test_weights_can_reverse_a_paired_test():
    a = np.repeat([True, False], [60, 30])
    assert paired_test(a, ~a).difference.low > 0
    weighted = paired_test(a, ~a, weights=np.where(a, 1, 10))
    assert weighted.difference.value == approx((60 - 300) / 360)
    assert weighted.difference.high < 0 and weighted.p < 0.001


def test_benjamini_yekutieli(rng):
    p = rng.random(8) ** 4
    assert benjamini_yekutieli(p) == approx(multipletests(p, method="fdr_by")[1])


@pytest.mark.parametrize("rows", [12, 100])
def test_annotator_p_values_match_scipy(rng, rows):
    truth = rng.integers(3, size=rows)
    model, *humans = (noisy(rng, truth, 0.7) for _ in range(4))
    model[0] = -1
    found = alternative_annotator_test(model, np.column_stack(humans))
    of_model, of_human = (sum(own == h for h in humans[1:]) for own in (model, humans[0]))
    of_model[0] = -1
    lead = 1 * (of_human >= of_model) - (of_model >= of_human) - 0.2
    if rows < 30:
        theirs = stats.wilcoxon(lead, alternative="less", method=stats.PermutationMethod())
    else:
        theirs = stats.ttest_1samp(lead, 0, alternative="less")
    assert found.p[0] == approx(theirs.pvalue)
    assert found.advantage[0] == np.mean(of_model >= of_human)
    assert bool(found.note) == (rows < 30)


@pytest.mark.parametrize("metric", ["nominal", "ordinal", "interval", "set"])
def test_a_good_model_may_replace_a_coder_and_a_random_one_may_not(rng, metric):
    truth = 1.0 * rng.integers(2 if metric == "set" else 5, size=(150, 4))
    truth = truth if metric == "set" else truth[:, 0]
    humans = np.stack([noisy(rng, truth, 0.8) for _ in range(3)], axis=1)
    assert alternative_annotator_test(truth, humans, metric).passed
    assert not alternative_annotator_test(rng.permutation(truth), humans, metric).passed
