"""What a type checker must make of a user's code. `.ci/run` has mypy and pyright check this file.

A line with an `ignore` must be rejected: both checkers report an `ignore` that is not needed.
"""

# pyright: reportUnnecessaryTypeIgnoreComment=true
import numpy as np
from typing_extensions import assert_type

import autograd as ag
from autograd import Value

x = Value(1.0)
assert_type(ag.exp(1.0), float)
assert_type(ag.exp(1), float)
assert_type(ag.exp(x), Value)
assert_type(ag.maximum(1.0, 2), float)
assert_type(ag.maximum(0, x), Value)
assert_type(ag.clip(x, low=0, high=1), Value)
assert_type(ag.sum([x, x]), Value)
assert_type(ag.dot([1.0], [x]), Value)
assert_type(ag.losses.mse([x], [1.0]), Value)
assert_type((2 * x + 1).tanh().sin().named("y"), Value)
assert_type(x.data, float)
assert_type(x.grad, float)
assert_type(ag.nn.Neuron(2)([1, 2]), Value)
assert_type(ag.exp(np.ones(2)).ndim, int)

x.tanhh()  # type: ignore
ag.expp(x)  # type: ignore
ag.exp("one")  # type: ignore
ag.nn.MLP(2, [1], nonlin=False)  # type: ignore
