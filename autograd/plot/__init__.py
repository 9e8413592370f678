"""Plots of training, drawn with matplotlib. Each takes `ax=` and returns the axes."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import nn
from ..engine import Value
from ..functions.vectors import as_list
from ..models.building import activation_name
from ..models.tables import Array, by_name, samples_and_targets, two_classes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes say the same again.
_COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"
_MARKERS = "os^Dv*PXph"
_DASHES = "-", "--", "-.", ":"
_GRID = 120  # points a side; contours run smoothly between them


def loss_curve(history: Any, ax: Axes | None = None, label: str | None = None) -> Axes:
    """The loss by epoch, from `fit`'s history or a list; or a perceptron's mistakes.

    A history's validation loss is drawn too, with a ring round its lowest point.
    """
    counts = hasattr(history, "mistakes")
    series = history.mistakes if counts else getattr(history, "loss", history)
    items = as_list(series, "loss_curve", allow_empty=False)
    losses = [(x if isinstance(x, Value) else Value(x)).data for x in items]
    validation = getattr(history, "val_loss", None)
    curves = {label: losses}
    if validation:
        run = f"{label}, " if label else ""
        curves = {f"{run}training": losses, f"{run}validation": validation}
    ax = _axes(ax)
    for name, curve in curves.items():
        colour, marker, dashes = _style(len(ax.lines))
        marker = marker if len(curve) <= 30 else ""
        ax.plot(range(1, len(curve) + 1), curve, c=colour, marker=marker, ls=dashes, label=name)
    if validation and np.isfinite(validation).any():
        best = int(np.nanargmin(validation))
        ax.scatter(best + 1, validation[best], 120, fc="none", ec=colour, zorder=3)
    ax.set(xlabel="epoch", ylabel="mistakes" if counts else "loss")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
    drawn = drawn[np.isfinite(drawn)]
    is_steep = not counts and drawn.size and 0 < 100 * drawn.min() < drawn.max()
    ax.set_yscale("log" if is_steep else "linear")
    if counts:
        ax.update_datalim([(1, 0)])
        ax.locator_params(axis="y", integer=True)
    if not np.isfinite(losses).all():
        _remark(ax, label, f"the loss is not finite at epoch {np.isfinite(losses).argmin() + 1}")
    if label or validation:
        ax.legend()
    return ax


def decision_boundary(
    model: nn.Module, X: Any, y: Any, ax: Axes | None = None, threshold: float | None = None
) -> Axes:
    """The samples of a two-feature problem, over the regions where the model picks each class.

    One output is compared with `threshold`, which by default suits the labels and the model.
    Of several outputs the largest wins.
    """
    X = by_name(X, getattr(model, "fitted_columns", None))
    samples, labels = samples_and_targets(X, y)
    if samples.shape[1:] != (2,):
        raise ValueError(f"a decision boundary needs 2 features, but X has shape {samples.shape}")
    low, high = samples.min(axis=0).astype(float), samples.max(axis=0).astype(float)
    margin = np.where(high > low, 0.2 * (high - low), 1.0)
    across, up = np.meshgrid(*np.linspace(low - margin, high + margin, _GRID).T)
    points = np.vstack([samples, np.column_stack([across.ravel(), up.ravel()])])
    # A perceptron's own predict gives labels, and its sums give a straighter line.
    predict = nn.Module.predict if isinstance(model, nn.Perceptron) else type(model).predict
    outputs = predict(model, points)
    if not np.isfinite(outputs).all():
        raise ValueError("the model's output is NaN or infinite, so it has no boundary")
    if outputs.ndim == 1:
        classes = list(two_classes(labels))
        if threshold is None:
            threshold = _threshold(model, outputs[: len(samples)], labels)
        scores = np.column_stack([np.full_like(outputs, threshold), outputs])
    elif threshold is not None:
        raise ValueError("a threshold is for one output; of several, the largest wins")
    else:
        scores, classes = outputs, list(range(outputs.shape[1]))
        labels = _class_indices(labels, len(classes))
    scores = scores[len(samples) :].reshape(_GRID, _GRID, -1)

    ax = _axes(ax)
    for k, name in enumerate(classes):
        # Orange for the first class and blue for the second, as for − and + in every picture.
        colour, marker = _style(1 - k if k < 2 else k)[0], _style(k)[1]
        lead = scores[..., k] - np.delete(scores, k, axis=-1).max(axis=-1)
        if (wins := scores.argmax(axis=-1) == k).all():
            lead = np.ones_like(lead)  # even by a tie, as for an untrained perceptron
        if wins.any():
            ax.contourf(across, up, lead, [0, np.inf], colors=[colour], alpha=0.2)
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors="#555555", linewidths=1)
        size = 80 if len(samples) <= 20 else 25
        x1, x2 = samples[labels == name].T
        ax.scatter(x1, x2, size, colour, marker=marker, ec="white", label=str(name), zorder=3)
    first, second = getattr(X, "columns", ("x1", "x2"))
    ax.set_xlabel(str(first), parse_math=False)
    ax.set_ylabel(str(second), parse_math=False)
    title = "class" if threshold is None else f"1 if output > {threshold:g}"
    # Inside the axes, the legend's markers would pass for samples.
    ax.legend(title=title, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=5, frameon=False)
    return ax


def _class_indices(labels: Array, count: int) -> Array:
    if labels.shape[1:] == (count,):  # one-hot
        return np.asarray(labels.argmax(axis=1))
    if labels.ndim != 1 or not np.isin(labels, range(count)).all():
        raise ValueError(
            f"{count} outputs need class indices from 0 to {count - 1}, or one-hot rows"
        )
    return labels


def _threshold(model: nn.Module, outputs: Array, labels: Array) -> float:
    """½ for an output that estimates a 0/1 label, and 0 for a logit or a signed score."""
    last: Any = model.layers[-1].neurons[0] if isinstance(model, nn.MLP) else model
    if activation_name(getattr(last, "activation", None)) == "sigmoid":
        return 0.5
    if isinstance(model, nn.Perceptron) or labels.min() < 0:
        return 0.0
    # A model does not record its loss, but training leaves one reading nearer to the labels.
    as_logits = 0.5 + 0.5 * np.tanh(outputs / 2)
    return 0.0 if np.linalg.norm(as_logits - labels) < np.linalg.norm(outputs - labels) else 0.5


def gradient_flow(model: nn.Module, ax: Axes | None = None, label: str | None = None) -> Axes:
    """The mean size of `.grad` over each layer's parameters, on a log scale.

    Call `backward()` on a loss first. To compare models, give each the same `ax` and a `label`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"gradient_flow takes a model, not {type(model).__name__}")
    layers = {}
    for depth, layer in enumerate(_layers(model), start=1):
        if grads := [abs(parameter.grad) for parameter in layer.parameters()]:
            layers[depth] = sum(grads) / len(grads)
    if not layers:
        raise ValueError("this model has no trainable parameters")
    depths, sizes = np.array(list(layers)), np.array(list(layers.values()))

    ax = _axes(ax)
    colour, marker, dashes = _style(len(ax.lines))
    if ax.get_yscale() != "log":
        ax.set_yscale("log")
    ax.set(xlabel="layer (1 is nearest the input)", ylabel="mean |gradient|")
    ax.update_datalim([(depths[0], 1), (depths[-1], 1)], updatey=False)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if not sizes.any():
        _remark(ax, label, "every .grad is 0: call backward() on a loss first")
        return ax
    drawable = np.isfinite(sizes) & (sizes > 0)
    for problem, at in (("0", sizes == 0), ("not finite", ~np.isfinite(sizes))):
        if at.any():
            _remark(
                ax, label, f"the gradient is {problem} in layer {', '.join(map(str, depths[at]))}"
            )
    if drawable.any():
        ax.plot(
            depths,
            np.where(drawable, sizes, np.nan),
            c=colour,
            marker=marker,
            ls=dashes,
            label=label,
        )
        if label:
            ax.legend()
    return ax


def _layers(model: nn.Module) -> list[nn.Module]:
    """A model's sub-modules in the order that they were set, with an MLP opened into layers."""
    if isinstance(model, nn.Layer):
        return [model]
    groups = (x if isinstance(x, (list, tuple)) else [x] for x in vars(model).values())
    parts = [part for part in itertools.chain(*groups) if isinstance(part, nn.Module)]
    opened = (part.layers if isinstance(part, nn.MLP) else [part] for part in parts)
    return list(itertools.chain(*opened)) or [model]


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(5.5, 4), layout="constrained")
    return ax


def _style(k: int) -> tuple[str, Any, str]:
    return _COLOURS[k % len(_COLOURS)], _MARKERS[k % len(_MARKERS)], _DASHES[k % len(_DASHES)]


def _remark(ax: Axes, label: str | None, message: str) -> None:
    """Say on the axes why something is not drawn."""
    message = f"{label}: {message}" if label else message
    ax.text(0.5, 0.5 - 0.08 * len(ax.texts), message, ha="center", transform=ax.transAxes)
