"""Formulas on the kernels against torch, for any size, layout and number of threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from library.points import assert_close, relative_error, value_and_gradients, with_spectrum

from manifoldnorm.models import SPD, Sphere
from manifoldnorm.models.linalg import congruence, expm, invm, logm, matmul, use_backend
from manifoldnorm.models.linalg.engine import formula
from manifoldnorm.models.linalg.engine.cpu import launch
from manifoldnorm.models.linalg.engine.cpu.vectors import VECTOR_BYTES
from manifoldnorm.models.linalg.engine.expression import (
    atan2,
    cholesky,
    eigh,
    maximum,
    row_products,
)


@formula(2, out=(1, 2))
def decompose(x):
    return eigh(x)


@formula(2, 2, out=(2, 2, 2, 2))
def triangular_products(x, y):
    factor, inverse = cholesky(x)
    return factor @ y, y @ factor, inverse.T @ y, y @ inverse.T


@formula(2, 1, 0, out=(2, 0))
def mixture(a, v, s):
    b = a * v + (a @ v.T).sin() * s
    return maximum(b, s).T, atan2(b.sum(), (s * s + 1).log()) + (v * v + 1).pow(s).sum()


def mixture_in_torch(a, v, s):
    s = s[..., None, None]
    v = v.unsqueeze(-2)
    b = a * v + (a @ v.mT).sin() * s
    angle = torch.atan2(b.sum((-2, -1), True), (s * s + 1).log())
    return torch.maximum(b, s).mT, (angle + (v * v + 1).pow(s).sum(-1, True))[..., 0, 0]


@formula(0, 0, out=(0,) * 6)
def elementary(x, y):
    return abs(x).log(), y.exp(), abs(x).pow(y / 100), y.sin(), y.cos(), atan2(x, y)


def hard_matrices(n):
    """Dense, clustered, graded, singular, decoupled and Wilkinson's, and zero."""
    ramp = torch.arange(n, dtype=torch.float64)
    dense = torch.randn(3, n, n, dtype=torch.float64)
    dense = dense + dense.mT
    grades = 10 ** (-12 * ramp / n)
    band = torch.diag(torch.ones(n - 1), 1)
    blocks = dense[0] * (ramp[:, None] // 3 == ramp // 3)
    special = [
        with_spectrum(ramp % 2),
        with_spectrum(grades),
        dense[1] * grades * grades[:, None],
        blocks,
    ]
    special += [torch.diag((ramp - n // 2).abs()) + band + band.T, band + band.T, torch.ones(n, n)]
    return torch.cat([dense, torch.stack([*special, torch.diag(ramp), torch.zeros(n, n)])])


@pytest.fixture(params=["across", "along"])
def layout(request, path, monkeypatch):
    """Has the CPU's machine lay every matrix out one way."""
    if path != "numba" and request.param == "along":
        pytest.skip("only the CPU's kernels have layouts")
    span = {"across": lambda dtype: 1, "along": lambda dtype: VECTOR_BYTES // dtype.itemsize}
    monkeypatch.setattr(launch, "_span", lambda program, count, dtype: span[request.param](dtype))
    launch._layout.cache_clear()
    yield
    launch._layout.cache_clear()


@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 11, 16, 22, 33, 70])
def test_eigensolver_is_backward_stable(n, setting, layout):
    x = hard_matrices(n).to(setting.dtype)
    values, vectors = (part.double() for part in decompose(x))
    bound = (10 + n / 2) * setting.eps
    residual = (vectors * values.unsqueeze(-2) @ vectors.mT - x).norm(dim=(1, 2))
    assert (residual <= bound * x.double().norm(dim=(1, 2))).all()
    assert_close(vectors.mT @ vectors, torch.eye(n), bound)


@pytest.mark.parametrize("n", [1, 3, 6, 16, 67, 130])
def test_products_with_cholesky_factors(n, path, layout):
    x, y = with_spectrum(torch.rand(3, n) + 0.5), torch.randn(3, n, n, dtype=torch.float64)
    factor = torch.linalg.cholesky(x)
    expected = factor @ y, y @ factor, factor.inverse().mT @ y, y @ factor.inverse().mT
    for actual, product in zip(triangular_products(x, y), expected, strict=True):
        assert_close(actual, product, 1e-11)
    assert_close(invm(x), x.inverse(), 1e-11)
    assert_close(
        congruence(y[:, : n // 2 + 1], x), y[:, : n // 2 + 1] @ x @ y[:, : n // 2 + 1].mT, 1e-10
    )


@pytest.mark.interpreted
def test_elementary_functions_are_right_to_a_few_ulps(setting):
    tiny = torch.finfo(setting.dtype).tiny
    x = torch.cat(
        [
            torch.logspace(-36, 37, 150),
            1 + torch.randn(50) * 1e-3,
            torch.tensor([tiny / 64], dtype=setting.dtype),
        ]
    )
    x = x.to(setting.dtype) * torch.randn(len(x)).sign()
    y = torch.cat([torch.linspace(-80, 80, 150), torch.randn(51) * 1e-3]).to(setting.dtype)[
        torch.randperm(201)
    ]
    a, b = x.double(), y.double()
    expected = (
        a.abs().log(),
        b.exp(),
        a.abs().pow((y / 100).double()),
        b.sin(),
        b.cos(),
        torch.atan2(a, b),
    )
    for name, actual, value in zip(
        ["log", "exp", "pow", "sin", "cos", "atan2"], elementary(x, y), expected, strict=True
    ):
        slack = 300 if (name, setting.dtype) == ("pow", torch.float64) else 4
        torch.testing.assert_close(
            actual.double(), value, rtol=slack * setting.eps, atol=tiny, msg=name
        )


@given(data=st.data(), summed=st.booleans(), double=st.booleans())
def test_any_broadcast_and_layout_matches_autograd(data, summed, double, path, layout):
    batch = data.draw(st.lists(st.sampled_from([1, 2, 3, 16, 17, 70]), min_size=1, max_size=3))
    batch[0] = min(batch[0], 17 if len(batch) < 3 else 3)
    rows, columns = data.draw(
        st.sampled_from([(1, 1), (2, 3), (3, 1), (1, 5), (4, 4), (3, 16), (2, 19)])
    )

    def operand(*dims):
        leading = [size if data.draw(st.booleans()) else 1 for size in batch]
        shape = [*leading[data.draw(st.integers(0, len(batch) - 1)) :], *dims]
        order = data.draw(st.permutations(range(len(shape))))
        x = torch.randn([shape[axis] for axis in order], dtype=torch.float64)
        return x.permute(*[order.index(axis) for axis in range(len(shape))])

    def joined(results):
        return torch.cat([results[0].flatten(-2), results[1].unsqueeze(-1)], -1)

    def expected(*inputs):
        y = joined(mixture_in_torch(*inputs))
        return y.sum(-2, keepdim=True) if summed else y

    inputs = operand(rows, columns), operand(columns), operand()
    cast = [x if double else x.float() for x in inputs]
    actual = value_and_gradients(
        lambda *x: joined((mixture.summed if summed else mixture)(*x)), *cast
    )
    for ours, theirs in zip(actual, value_and_gradients(expected, *inputs), strict=True):
        assert relative_error(ours, theirs) < (1e-11 if double else 2e-3)


@pytest.mark.interpreted
@pytest.mark.parametrize("manifold", [SPD(2), Sphere(11)], ids=str)
def test_a_walk_equals_its_steps(manifold, path, layout):
    x = manifold.sample(manifold.origin(torch.float64), 0.2, 5, 1, 4)
    steps = torch.rand(7, 3, dtype=torch.float64)

    def stepwise(x, steps):
        mean = x[:, :, 0]
        for k in range(3):
            mean = manifold.geodesic(mean, x[:, :, k + 1], steps[:, k])
        return mean

    walked = value_and_gradients(
        lambda x, steps: manifold.walk(x[:, :, 0], x[:, :, 1:], steps), x, steps
    )
    for ours, theirs in zip(walked, value_and_gradients(stepwise, x, steps), strict=True):
        assert_close(ours, theirs, 1e-11)


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (6, 37)])
def test_products_of_rows_and_their_gradients(shape, path, layout):
    i, j = torch.tril_indices(shape[0], shape[0])
    a, b = torch.randn(2, 3, *shape, dtype=torch.float64)
    ours = value_and_gradients(formula(2, 2)(row_products), a, b)
    theirs = value_and_gradients(lambda a, b: a[:, i] * b[:, j], a, b)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_close(actual, expected, 1e-12)


def large_batch():
    return with_spectrum(torch.rand(3000, 4) + 0.1).float()


def test_results_do_not_depend_on_the_thread_count():
    x, before = large_batch(), torch.get_num_threads()
    try:
        results = [torch.set_num_threads(count) or logm(x) for count in (1, 2, 5)]
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(result, results[0]) for result in results)


def test_python_threads_may_call_at_once():
    x = large_batch()
    with ThreadPoolExecutor(4) as pool:
        assert all(torch.equal(y, logm(x)) for y in pool.map(logm, [x] * 12))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_kernels_work_after_a_fork():
    script = """
import os, torch
from manifoldnorm.models.linalg import expm
torch.set_num_threads(2)
x = torch.randn(3000, 3, 3)
expected = expm(x).numpy()
if (child := os.fork()) == 0:
    os._exit(int((expm(x).numpy() != expected).any()))
raise SystemExit(os.waitpid(child, 0)[1] != 0)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=300).returncode == 0


def test_the_plain_path_splits_a_batch_that_a_solver_would_refuse(monkeypatch):
    sizes, solver = [], torch.linalg.eigh
    monkeypatch.setattr(torch.linalg, "eigh", lambda x: sizes.append(len(x)) or solver(x))
    x = torch.randn(40_001, 2, 2)
    x[0] = torch.nan  # which sends the CPU the way that CUDA always goes
    with use_backend("plain"):
        y = expm(x)
    assert max(sizes) < 32_000
    assert relative_error(y[1:], expm(x[1:])) < 1e-5


def test_reduced_precision_never_reaches_the_geometry(path):
    x = with_spectrum(torch.rand(4, 48) + 0.5)
    expected, before = logm(x), torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(x.device.type, torch.bfloat16):
            assert relative_error(logm(x.float()), expected) < 2e-5
            assert relative_error(matmul(x.float(), x.float()), x @ x) < 1e-6
    finally:
        torch.set_float32_matmul_precision(before)


def test_formulas_are_well_formed_operators(path):
    x = with_spectrum(torch.rand(4, 3) + 0.5).requires_grad_()
    name = "manifoldnorm.models.linalg.functions._logm"
    torch.library.opcheck(torch.ops.manifoldnorm.formula, (name, [x], [True], 0))
    compiled = torch.compile(lambda x: expm(2 * logm(x)), fullgraph=True, backend="aot_eager")
    for ours, theirs in zip(
        value_and_gradients(compiled, x),
        value_and_gradients(lambda x: (x + x.mT) @ (x + x.mT) / 4, x),
        strict=True,
    ):
        assert_close(ours, theirs, 1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: logm(torch.ones(3)), r"shape \(..., n, n\)"),
        (lambda: logm(torch.ones(2, 3)), "square"),
        (lambda: logm(torch.eye(2) + 0j), "real numbers"),
        (lambda: logm([[1.0]]), "expected a tensor"),
        (lambda: matmul(torch.ones(2, 2, 2), torch.ones(3, 2, 2)), "do not broadcast"),
        (lambda: use_backend("fast").__enter__(), "unknown backend 'fast'"),
    ],
)
def test_bad_calls_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
