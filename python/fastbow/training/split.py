"""Choosing the texts that each fold holds out."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def held_out_masks(
    targets: NDArray[Any], cv: int | None, share: float, seed: int, keys: Any = None
) -> list[Mask]:
    """Mark each fold's texts. Every class stays in every training part.

    Texts with the same one of ``keys`` are copies, and go wherever the first of them does.
    """
    keys = np.arange(len(targets)) if keys is None else keys
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    originals = np.sort(firsts)
    groups = np.searchsorted(originals, firsts)[groups]
    masks = [mask[groups] for mask in _stratified(targets[originals], cv, share, seed)]
    if targets.ndim == 1:
        for mask in masks:
            # A class may have only texts whose first copies have other labels.
            is_lost = np.bincount(targets, ~mask)[targets] == 0
            mask[np.isin(groups, groups[is_lost])] = False
    if masks := [mask for mask in masks if mask.any() and not mask.all()]:
        return masks
    if len(originals) == len(targets):
        raise ValueError(
            "There are too few texts to hold any out. Some class needs two or more, and "
            "validation_size must come to at least one text."
        )
    masks = held_out_masks(targets, cv, share, seed)
    warnings.warn(
        "There are too few distinct texts to hold any out, so the scores are those of copies of "
        "training texts, and are too high.",
        stacklevel=3,
    )
    return masks


def _stratified(targets: NDArray[Any], cv: int | None, share: float, seed: int) -> list[Mask]:
    # Multilabel texts are stratified by their whole set of labels.
    codes = targets if targets.ndim == 1 else np.packbits(targets > 0, axis=1)
    _, strata, sizes = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
    strata = strata.ravel()
    order = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
    can_hold_out = sizes[strata] > 1 if targets.ndim == 1 else np.ones(len(strata), bool)
    places = np.empty(len(strata), np.intp)
    places[order] = np.arange(len(strata))
    if cv is not None:
        return [can_hold_out & (places % cv == fold) for fold in range(cv)]
    mask = can_hold_out & (np.floor((places + 1) * share) > np.floor(places * share))
    if targets.ndim == 1:
        # If all of a class would be held out, its first text stays for training.
        mask[order[np.cumsum(sizes) - sizes]] &= np.bincount(strata, mask) < sizes
    return [mask]
