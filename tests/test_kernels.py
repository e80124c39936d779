import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgeage import _native


@pytest.fixture(params=range(25))
def rng(request):
    return np.random.default_rng(request.param)


def random_logits(rng):
    shape = rng.integers(1, 9), rng.choice([2, 7, 8, 9, 101, 130])
    return rng.normal(rng.normal(0, 50), rng.choice([0.1, 3, 40]), shape).astype(np.float32)


def random_probs(rng):
    return rng.dirichlet(np.full(rng.choice([1, 9, 101]), 2.0), rng.integers(1, 9)).astype(np.float32)


def random_picture(rng):
    """A view with spare bytes after each row, sometimes upside down."""
    height, width = np.exp(rng.uniform(0, 5, 2)).astype(int)
    return rng.integers(256, size=(height, width + 2, 3), dtype=np.uint8)[:: rng.choice([1, -1]), :width]


def test_softmax_moments(rng):
    logits = random_logits(rng)
    probs, mean, spread = _native.softmax_moments(logits)
    expected = oracles.softmax(logits.astype(float))
    assert_allclose(probs, expected, rtol=1e-4, atol=1e-9)
    assert_allclose([mean, spread], oracles.moments(expected), atol=1e-3)
    assert_array_equal(_native.moments(probs), [mean, spread])


def test_rank_count(rng):
    logits = random_logits(rng)
    threshold = logits[0, 0]
    assert_array_equal(_native.rank_count(logits, threshold), oracles.rank_count(logits, threshold))


def test_blend_heads_gives_a_distribution(rng):
    regression = random_logits(rng)
    count, width = regression.shape
    ranking = (np.linspace(8, -8, width - 1) + rng.normal(0, 2, (count, width - 1))).astype(np.float32)
    arguments = regression, ranking, rng.uniform(0.3, 3, count).astype(np.float32), rng.random()
    probs = _native.blend_heads(*arguments)
    assert_allclose(probs, oracles.blend_heads(*arguments), atol=2e-5)
    assert_allclose(probs.sum(1), 1, atol=1e-5)
    assert probs.min() >= 0


def test_bin_sums(rng):
    probs = random_probs(rng)
    edges = np.sort(rng.integers(probs.shape[1] + 1, size=rng.integers(2, 9))).astype(np.int32)
    assert_allclose(_native.bin_sums(probs, edges), oracles.bin_sums(probs, edges), atol=1e-6)


def test_quantiles(rng):
    probs, levels = random_probs(rng), np.sort(rng.random(6)).astype(np.float32)
    ages = _native.quantiles(probs, levels)
    assert_allclose(ages, oracles.quantiles(probs, levels), atol=2e-3)
    assert (np.diff(ages) >= 0).all()


def test_shrink(rng):
    pixels = random_picture(rng)
    for factor in (*range(1, 9), 16, 17, 60):
        assert_allclose(_native.shrink(pixels, factor), oracles.shrink(pixels, factor), atol=int(factor > 7))


@pytest.mark.parametrize("factor", [4, 16, 17, 2048])
def test_shrink_does_not_overflow(factor):
    assert _native.shrink(np.full((40, 40, 3), 255, np.uint8), factor).min() == 255


def test_to_planes(rng):
    pixels = random_picture(rng)
    assert_array_equal(_native.to_planes(pixels, False)[0], pixels.transpose(2, 0, 1))
    assert_array_equal(_native.to_planes(pixels, True)[0], pixels.transpose(2, 0, 1)[::-1])


def test_drop_alpha(rng):
    pixels = rng.integers(256, size=(*rng.integers(1, 90, 2), 4), dtype=np.uint8)
    assert_array_equal(_native.drop_alpha(pixels, False), pixels[..., :3])
    assert_array_equal(_native.drop_alpha(pixels.copy(), True), pixels[..., :3])


def test_warp(rng):
    pixels, size = random_picture(rng), int(rng.integers(1, 20))
    for _ in range(6):
        zoom = np.exp(rng.uniform(-1.5, 2.5) + 1j * rng.uniform(-np.pi, np.pi))
        x, y = rng.uniform(-0.5, 1.5, 2) * pixels.shape[1::-1]
        matrix = np.array([[zoom.real, -zoom.imag, x], [zoom.imag, zoom.real, y]], np.float32)
        rgb = _native.warp(pixels, False, matrix[None], size)[0]
        assert_allclose(rgb, oracles.warp(pixels, matrix.astype(float), size), atol=2.5)
        assert_array_equal(_native.warp(pixels, True, matrix[None], size)[0], rgb[::-1])


@pytest.mark.parametrize("scale", [2, 3.7, 8.5, 20.3])
def test_warp_does_not_alias(scale):
    checks = np.repeat((np.indices((900, 900)).sum(0) % 2 * 255).astype(np.uint8)[..., None], 3, 2)
    matrix = np.array([[[scale, -0.1, 20], [0.1, scale, 5]]], np.float32)
    assert np.abs(_native.warp(checks, False, matrix, 32) - 127.5).max() < 16


@pytest.mark.parametrize("value", [0, 1e-30, 1e9, -1e9, 3e38, -3e38])
def test_warp_stays_inside_the_picture(value, rng):
    matrices = (value * rng.choice([-1, 0, 1], (8, 2, 3))).astype(np.float32)
    assert (_native.warp(np.full((5, 7, 3), 9, np.uint8), False, matrices, 4) == 9).all()


def test_decode(rng):
    maps = rng.normal(0, 1.5, (5, *rng.integers(1, 30, 2))).astype(np.float32)
    arguments = maps, rng.uniform(0.05, 0.95), 8 * int(rng.integers(1, 5)), *rng.uniform(0, 500, 2)
    assert_allclose(_native.decode(*arguments), oracles.decode(*arguments), rtol=1e-4, atol=1e-2)


def test_suppress(rng):
    corners = rng.uniform(0, 200, (rng.integers(120), 2))
    sizes, scores = rng.uniform(1, 70, corners.shape), rng.random(len(corners)).round(1)
    boxes = np.column_stack([corners, corners + sizes, scores]).astype(np.float32)
    kept = _native.suppress(boxes, 0.5)
    assert kept.tolist() == oracles.suppress(boxes, 0.5)
    assert len(_native.suppress(boxes[kept], 0.5)) == len(kept)


ROWS, PIXELS = np.ones((2, 101), np.float32), np.zeros((4, 4, 3), np.uint8)
ONES, MATRIX = np.ones(2, np.float32), np.ones((1, 2, 3), np.float32)


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("softmax_moments", [ROWS.astype(float)], "dtype float64"),
        ("softmax_moments", [ROWS.astype(">f4")], "dtype"),
        ("softmax_moments", [ROWS[0]], r"shape \(101,\)"),
        ("softmax_moments", [ROWS[:, :0]], "columns"),
        ("moments", [ROWS[:, ::2]], "contiguous"),
        ("rank_count", [ROWS.astype(np.int32), 0], "dtype int32"),
        ("blend_heads", [ROWS, ROWS, ONES, 0.5], r"expected \(2, 100\)"),
        ("blend_heads", [ROWS, ROWS[:, 1:].copy(), ONES * 0, 0.5], "positive"),
        ("bin_sums", [ROWS, np.array([0, 102], np.int32)], "edges"),
        ("bin_sums", [ROWS, np.array([9, 3], np.int32)], "edges"),
        ("bin_sums", [ROWS, np.array([], np.int32)], "edges"),
        ("quantiles", [ROWS, ONES * 2], "levels"),
        ("drop_alpha", [PIXELS, True], "shape"),
        ("shrink", [PIXELS, 0], "factor"),
        ("shrink", [PIXELS[:0], 2], "sides"),
        ("to_planes", [PIXELS[..., :2], True], "shape"),
        ("to_planes", [PIXELS[..., ::-1], True], "packed"),
        ("warp", [PIXELS.astype(np.float32), True, MATRIX, 4], "dtype float32"),
        ("warp", [PIXELS, True, MATRIX * np.nan, 4], "finite"),
        ("warp", [PIXELS, True, MATRIX, 0], "size"),
        ("decode", [MATRIX, 0.5, 8, 0, 0], "shape"),
        ("suppress", [np.full((2, 5), np.nan, np.float32), 0.5], "finite"),
    ],
)
def test_bad_arguments_are_named(kernel, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(_native, kernel)(*arguments)
