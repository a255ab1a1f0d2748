"""A number of folds: share out each class's rows, or whole groups, as evenly as they allow."""

import numpy as np

from discrim.core.arrays import to_host
from discrim.core.rows import Rows, class_order
from discrim.evaluation.folds import Folds, Stratified


def stratified_folds(number: Stratified, data: Rows, groups: np.ndarray | None) -> Folds:
    """Give each row a fold. A row without weight goes to the first, and moves no other."""
    codes = to_host(data.codes)
    rows = np.arange(len(codes))
    count = number.folds
    K = len(data.classes)
    live = slice(None) if data.weights is None else data.frequencies > 0
    rng = None if number.seed is None else np.random.default_rng(number.seed)
    fold = np.zeros(len(codes), np.intp)
    if groups is None:
        order = live if rng is None else rng.permutation(rows[live])
        fold[order] = _by_class(codes[order], K, count)
        return Folds(rows, fold, count, number.name)
    if rng is not None:
        groups = rng.permutation(groups.max() + 1)[groups]
    fold[live] = _by_group(groups[live], codes[live], K, count)
    return Folds(rows, fold, count, f"{number.name} by group")


def _by_class(codes: np.ndarray, classes: int, count: int) -> np.ndarray:
    """Give the very folds of `StratifiedKFold`."""
    order = class_order(codes, classes)
    sizes = np.bincount(codes, minlength=classes)
    first_rows = order[sizes.cumsum() - sizes]
    return cut_classes(order, fold_shares(sizes, first_rows.argsort(), count))


def cut_classes(order: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the fold of rows that `order` sorts by class, given each class's rows in each fold."""
    classes, count = shares.shape
    fold = np.empty(len(order), np.min_scalar_type(count))
    fold[order] = np.tile(np.arange(count, dtype=fold.dtype), classes).repeat(shares.ravel())
    return fold


def fold_shares(sizes: np.ndarray, arrival: np.ndarray, count: int) -> np.ndarray:
    """Return each class's rows in each fold, given the order in which the classes first appear."""
    if sizes.sum() < count:
        raise ValueError(f"cv={count} asks for more folds than the n_samples={sizes.sum()} rows.")
    before = np.empty(len(sizes), int)
    before[arrival] = sizes[arrival].cumsum() - sizes[arrival]
    turn = (np.arange(count) - before[:, None]) % count  # the odd rows go to the folds in turn
    return (sizes[:, None] - turn + count - 1) // count


def _by_group(groups: np.ndarray, codes: np.ndarray, classes: int, count: int) -> np.ndarray:
    """Give whole groups to the folds in turn, by their rarest class and then by size."""
    sizes = np.bincount(groups)
    rarity = np.bincount(codes, minlength=classes).argsort().argsort()
    rarest = np.full(len(sizes), classes)
    np.minimum.at(rarest, groups, rarity[codes])
    found = np.count_nonzero(sizes)
    if found < count:
        raise ValueError(
            f"cv={count} asks for more folds than the {found} group(s). Use fewer folds, or "
            "cv='loo' to hold out one group at a time."
        )
    return (np.lexsort((-sizes, rarest)).argsort() % count)[groups]
