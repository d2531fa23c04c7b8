"""The tools beside tslearn on Trace, the estimators on JapaneseVowels, and a lopsided list.

Both sides get one thread and float64 data. It takes under three minutes, as k-means gets a part of
the training set: tslearn needs about five more for --clustered 100.
"""

import timing  # isort: skip

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
import tslearn.barycenters
import tslearn.clustering
import tslearn.datasets
import tslearn.metrics
from aeon.datasets import load_japanese_vowels
from sklearn.metrics import adjusted_rand_score

import softwarp as sw
from softwarp.estimators import SoftDTWKMeans, SoftDTWKNeighborsClassifier, SoftDTWNearestCentroid


def once(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start


def best(function, *arguments, **keywords):
    call = partial(function, *arguments, **keywords)
    return call(), *timing.best_times(call, seconds=0.5)


def row(task, theirs, ours, outcome):
    return task, f"{theirs:.3f} s", f"{ours:.4f} s", f"{theirs / ours:.1f}", outcome


def objectives(theirs, ours):
    return f"objective {ours:.3f} against {theirs:.3f}: {'as low' if ours <= theirs else 'HIGHER'}"


def all_pairs(X):
    for task, peer, divergence in (
        ("cdist", tslearn.metrics.cdist_soft_dtw, False),
        ("cdist, divergence", tslearn.metrics.cdist_soft_dtw_normalized, True),
    ):
        peer(X[:2])
        expected, theirs = once(peer, X)
        values, ours = best(sw.cdist, X, divergence=divergence, threads=1)
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-8)
        yield row(task, theirs, ours, f"largest difference {np.abs(values - expected).max():.0e}")


def barycenters(classes, gamma):
    """Each side with its defaults, and then ours stopped as soon as it is as low as theirs."""

    def average(members, **limit):
        return sw.barycenter(members, gamma=gamma, threads=1, **limit)

    def objective(center, members):
        return sw.soft_dtw(center, members, gamma=gamma).mean()

    tslearn.barycenters.softdtw_barycenter(classes[0][:2], gamma, max_iter=1)
    totals = np.zeros((3, 2))
    for members in classes:
        runs = [
            once(tslearn.barycenters.softdtw_barycenter, members, gamma),
            best(average, members),
        ]
        target = objective(runs[0][0], members)
        tolerances = 10.0 ** np.arange(-1, -8, -0.25)
        tol = next(
            (t for t in tolerances if objective(average(members, tol=t), members) <= target), 0
        )
        runs.append(best(average, members, tol=tol))
        totals += [(objective(center, members), seconds) for center, seconds in runs]
    (target, theirs), *others = totals
    for name, (reached, ours) in zip(("defaults", "to their objective"), others, strict=True):
        yield row(f"barycenter, gamma {gamma}, {name}", theirs, ours, objectives(target, reached))


def clusterings(X, seeds):
    def objective(model):
        return sw.cdist(X, model.cluster_centers_).min(axis=1).mean()

    for seed in range(seeds):
        peer = tslearn.clustering.TimeSeriesKMeans(4, metric="softdtw", random_state=seed)
        _, theirs = once(peer.fit, X)
        model, ours = best(SoftDTWKMeans(4, random_state=seed, threads=1).fit, X)
        task = f"k-means of {len(X)}, seed {seed}, {peer.n_iter_} tslearn rounds"
        yield row(task, theirs, ours, objectives(*map(objective, (peer, model))))


def on_trace(X, y, clustered, seeds):
    yield from all_pairs(X)
    for gamma in 1.0, 0.1:
        yield from barycenters([X[y == label] for label in np.unique(y)], gamma)
    yield from clusterings(X[:clustered], seeds)


def on_vowels():
    (X, y), (queries, truth) = (
        ([series.T for series in data], speakers)
        for data, speakers in map(load_japanese_vowels, ("train", "test"))
    )
    for model in (
        SoftDTWKNeighborsClassifier(),
        SoftDTWNearestCentroid(),
        SoftDTWKMeans(9, random_state=0),
    ):
        _, fit = once(model.set_params(threads=1).fit, X, y)
        found, predict = once(model.predict, queries)
        if isinstance(model, SoftDTWKMeans):
            score = f"adjusted Rand index {adjusted_rand_score(truth, found):.3f}"
        else:
            score = f"accuracy {np.mean(found == truth):.3f}"
        yield type(model).__name__, f"{fit:.3f} s", f"{predict:.3f} s", score


def on_lopsided_list():
    rng = np.random.default_rng(0)
    X = [rng.normal(size=steps) for steps in [200_000] + [20] * 2000]
    call = partial(sw.cdist, X, X[1:11], threads=1)
    _, seconds = best(call)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield "cdist against 10 of the short", f"{seconds:.3f} s", f"{peak / 1e6:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clustered", type=int, default=24, help="how many series k-means gets")
    parser.add_argument("--seeds", type=int, default=1, help="how many runs of k-means")
    arguments = parser.parse_args()
    X, y, *_ = tslearn.datasets.CachedDatasets().load_dataset("Trace")

    print(f"{timing.machine()}\n\nTrace: {len(X)} series of {X.shape[1]} steps\n")
    header = f"{'task':<42}", "tslearn", "softwarp", "ratio", f"{'outcome':<48}"
    timing.print_table(header, on_trace(X, y, arguments.clustered, arguments.seeds))
    print("\nJapaneseVowels: 270 series to fit and 370 to predict, 12 channels, 7 to 29 steps\n")
    timing.print_table((f"{'estimator':<27}", "fit", "predict", f"{'score':<25}"), on_vowels())
    print("\nA list of one series of 200,000 steps and 2,000 of 20\n")
    timing.print_table((f"{'task':<29}", "time", "peak of arrays"), on_lopsided_list())


if __name__ == "__main__":
    main()
