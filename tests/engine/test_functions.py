"""Error bounds of the vector functions, tails included, and the same results at every vector width."""

import numpy as np
import pytest

from unrolled import Layer
from unrolled.cells import rules
from unrolled.engine import Scan, Update, matmul, scan, target
from unrolled.equations import parse_equations

EXACT = {"tanh": np.tanh, "sigmoid": lambda x: 1 / (1 + np.exp(-x)), "exp": np.exp, "log": np.log}
BOUNDS = {np.float32: 1e-6, np.float64: 1e-15}


def compiled(formula, x):
    function = Scan(parse_equations(f"y = {formula}"), {"x": x.shape}, outputs=["y"], dtype=x.dtype)
    return function({"x": x[None, None]}).outputs["y"][0, 0]


@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("name", EXACT)
def test_relative_error(name, dtype):
    limits = np.finfo(dtype)
    sizes = np.concatenate(
        [
            np.geomspace(limits.tiny * 4, limits.max / 2, 50_000),
            np.linspace(0, 20, 200_000),
            np.linspace(0, 750, 50_000),
        ]
    )
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(dtype)
    with np.errstate(all="ignore"):
        exact = EXACT[name](x.astype(np.longdouble)).astype(dtype)
    np.testing.assert_allclose(compiled(f"{name}(x)", x), exact, rtol=BOUNDS[dtype], atol=2 * limits.tiny)


@pytest.mark.parametrize("formula", ["relu(x)", "maximum(0, x)", "minimum(x, 1)", "clip(x, 0, 1)", "softplus(x)"])
def test_clamps_let_nan_through(formula):
    assert np.isnan(compiled(formula, np.array([np.nan, 1], np.float32))).tolist() == [True, False]


def test_the_floating_point_mode_is_restored():
    compiled("tanh(x)", np.ones(3, np.float32))
    assert np.float32(1e-38) * np.float32(0.01) > 0


@pytest.mark.parametrize("name", target.TARGETS)
@pytest.mark.parametrize("dtype", BOUNDS)
def test_other_vector_widths(name, dtype, monkeypatch):
    def results():
        layer, rng = Layer("lstm_layer_norm", 19, 45, dtype=dtype, seed=0), np.random.default_rng(0)
        found = []
        for shape in ((20, 1), (1, 2), (7, 3), (6, 5), (12, 27)):
            y, _, tape = layer.forward(rng.normal(size=(*shape, 19)))
            gradients = layer.backward(tape, rng.normal(size=y.shape))
            found += [y, gradients.x, gradients.flat]
        return found

    expected = results()
    monkeypatch.setattr(target, "host", lambda: target.TARGETS[name])
    for got, wanted in zip(results(), expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=300 * BOUNDS[dtype] * abs(wanted).max())


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 7), (33, 65, 17), (300, 500, 700), (0, 3, 2)])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("small", [0, scan.SMALL_PRODUCT])  # at 0, the small shapes reach the tiles too
def test_matmul(shape, orders, small, monkeypatch):
    monkeypatch.setattr(scan, "SMALL_PRODUCT", small)
    rng = np.random.default_rng(0)
    a, b = np.array(rng.normal(size=shape[:2]), order=orders[0]), np.array(rng.normal(size=shape[1:]), order=orders[1])
    np.testing.assert_allclose(matmul(a, b), a @ b, atol=1e-11)


@pytest.mark.parametrize(
    ("rule", "peer", "options"),
    [("sgd", "SGD", {}), ("momentum", "SGD", {"momentum": 0.9}), ("adam", "Adam", {}), ("adamw", "AdamW", {})],
)
def test_updates_match_pytorch(rule, peer, options):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    weights = rng.normal(size=37)
    theirs = torch.tensor(weights, requires_grad=True)
    optimizer, rule = getattr(torch.optim, peer)([theirs], lr=0.1, **options), rules("optimizers")[rule]
    update = Update(rule, weights, {name: np.zeros(37) for name in rule.states})
    for count in range(1, 5):
        theirs.grad = torch.tensor(rng.normal(size=37))
        update(theirs.grad.numpy(), {"eta": 0.1, "t": count})
        optimizer.step()
    np.testing.assert_allclose(weights, theirs.detach(), atol=1e-12)
