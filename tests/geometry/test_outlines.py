import numpy as np
import pytest
from pycocotools import mask as coco_mask
from shape_scenes import bitmap, packed, plain_runs, turned
from shapely import MultiPoint, Polygon

from evalkit.errors import RowError
from evalkit.geometry import oriented, run_lengths
from evalkit.geometry.polygons import Rings, as_one_ring


def checked_areas(masks):
    return run_lengths.together(masks).measured()[1]


def shared_by_shapely(first, second):
    return [
        Polygon(a).buffer(0).intersection(Polygon(b).buffer(0)).area
        for a, b in zip(first, second, strict=True)
    ]


@pytest.mark.parametrize("steps", [3, 5, 10**6])
def test_shared_area_equals_shapely(steps):
    # On a coarse grid, corners and edges coincide, and many shapes are concave or flat.
    corners = oriented.untangled(
        np.random.default_rng(steps).integers(steps, size=(1600, 4, 2)) / steps
    )
    corners = corners[[Polygon(c).is_valid or Polygon(c).convex_hull.area == 0 for c in corners]]
    first, second = corners[:-1], corners[1:]
    expected = shared_by_shapely(first, second)
    assert len(expected) > 900
    assert oriented.shared_area(first, second) == pytest.approx(expected, abs=1e-12)
    assert oriented.shared_area(first + 4000, second[:, ::-1] + 4000) == pytest.approx(
        expected, abs=1e-10
    )


def test_a_rectangle_covers_itself_at_any_angle():
    corners = np.reshape([turned((900, 50, 300, 4), n * np.pi / 24) for n in range(48)], (-1, 4, 2))
    assert oriented.shared_area(corners, np.roll(corners, 1, axis=1)) == pytest.approx(
        [1200] * 48, abs=1e-9
    )


def test_the_smallest_rectangles_equal_shapely():
    rng = np.random.default_rng(0)
    clouds = [rng.random((count, 2)) for count in rng.integers(3, 40, 60)]
    found = oriented.smallest_rectangles(points.ravel().tolist() for points in clouds)
    for points, corners in zip(clouds, found, strict=True):
        cloud = MultiPoint(points)
        assert Polygon(corners).area == pytest.approx(cloud.minimum_rotated_rectangle.area)
        assert Polygon(corners).buffer(1e-9).covers(cloud)


def test_points_in_a_line_get_a_rectangle_without_area():
    dot, line = oriented.smallest_rectangles([[2, 3] * 3, [0, 0, 3, 4, 6, 8]])
    assert dot.tolist() == [[2, 3]] * 4
    assert line == pytest.approx(np.array([[0, 0], [6, 8], [6, 8], [0, 0]]))


@pytest.mark.parametrize("seed", range(20))
def test_run_lengths_patches_and_outlines_keep_every_pixel(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.random((3, 17, 23)) < rng.choice([0.05, 0.5, 0.9, 1])
    pixels[0, :4] = pixels[1, :, :5] = False
    masks = run_lengths.from_bitmaps(pixels)
    assert checked_areas(masks).tolist() == coco_mask.area(masks).tolist()
    for mask, expected in zip(masks, pixels, strict=True):
        runs, counts = run_lengths.together([mask]).runs(), plain_runs(expected)["counts"]
        assert runs.length.tolist() == counts[1::2]
        assert (runs.begin + runs.length).tolist() == np.cumsum(counts)[1::2].tolist()
        patch = run_lengths.Patch.of(mask)
        again = run_lengths.Patch.from_rows(
            patch.row_runs(), patch.left, patch.top, *patch.pixels.shape[::-1]
        )
        assert again.on_image(17, 23) == mask
        assert (bitmap([as_one_ring(patch.outlines())], (23, 17)) == expected).all()


def test_long_runs_are_unpacked():
    mask = packed([[100, 100, 9000, 100, 9000, 30_000, 200, 20_000]], (30_000, 31_000))
    assert checked_areas([mask]).tolist() == coco_mask.area([mask]).tolist()


def test_polygons_that_cross_themselves_are_shapely_s():
    rings = np.random.default_rng(1).random((200, 10))
    crossed = Rings.of([[ring] for ring in rings.tolist()]).cross_themselves()
    assert crossed.tolist() == [not Polygon(ring.reshape(-1, 2)).is_valid for ring in rings]


@pytest.mark.parametrize("seed", range(5))
def test_packed_masks_are_measured_and_intersected_as_their_pixels_are(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 70, 2)
    pixels = rng.random((40, *shape)) < rng.choice([0, 0.002, 0.5, 0.99, 1], (40, 1, 1))
    packed = run_lengths.from_bitmaps(pixels)
    masks = run_lengths.together(packed)
    xywh, area = masks.measured()
    assert area.tolist() == pixels.sum(axis=(1, 2)).tolist()
    assert xywh.tolist() == run_lengths.compiled().toBbox(packed).tolist()
    own, other = np.sort(rng.integers(40, size=100)), rng.integers(40, size=100)
    shared = masks.runs().shared_with(masks.take(other).runs(), own)
    assert shared.tolist() == (pixels[own] & pixels[other]).sum(axis=(1, 2)).tolist()


def counts_in(text):
    """Five bits to a character, a sixth for more, and differences from the fourth count on."""
    counts, digits = [], []
    for code in (ord(character) - ord("0") for character in text):
        digits.append(code)
        if not 0 <= code < 64 or len(digits) > 7:
            return None
        if code < 32:
            number = sum(digit % 32 * 32**place for place, digit in enumerate(digits))
            number -= 32 ** len(digits) if code >= 16 else 0
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            digits = []
    return None if digits else counts


@pytest.mark.parametrize("seed", range(4))
def test_damaged_text_is_refused_at_its_row_unless_it_is_still_a_mask(seed):
    rng = np.random.default_rng(seed)
    sound = run_lengths.from_bitmaps(rng.random((6, 9, 11)) < rng.random((6, 1, 1)) ** 3)
    for _ in range(300):
        row = int(rng.integers(len(sound)))
        text = sound[row]["counts"]
        at, cut, added = rng.integers([len(text), 3, 3])
        text = text[:at] + "".join(map(chr, rng.integers(46, 114, added))) + text[at + cut :]
        masks = [*sound[:row], {"size": [9, 11], "counts": text}, *sound[row + 1 :]]
        counts = counts_in(text)
        if counts and min(counts) >= 0 and sum(counts) == 9 * 11:
            assert checked_areas(masks)[row] == sum(counts[1::2])
            continue
        with pytest.raises(RowError) as refusal:
            checked_areas(masks)
        assert refusal.value.row == row, text


def test_a_count_that_adds_up_only_in_32_bits_is_refused():
    assert counts_in("bQPPPP4a1") == [2**32 + 50, 49]
    with pytest.raises(RowError, match="do not add up"):
        checked_areas([{"size": [9, 11], "counts": "bQPPPP4a1"}])
