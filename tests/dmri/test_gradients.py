"""Gradient files as scanners, converters and people write them."""

import numpy as np
import pytest
from dipy.io import read_bvals_bvecs
from dmri.scans import PROTOCOL

from manifoldnorm.data_prep.dmri.gradients import read_gradients
from manifoldnorm.errors import UserError

BVALS = "0 1000 1000 2000\n"
BVECS = "0 1 0 0.6\n0 0 -1 0.8\n0 0 0 0\n"
COLUMNS = "0 0 0\n0 1 0\n0 0 -1\n0 0.6 0.8\n"  # z, x, y


@pytest.fixture
def read(tmp_path):
    def read(bvals=BVALS, bvecs=BVECS):
        for name, text in (("bvals", bvals), ("bvecs", bvecs)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_gradients(tmp_path / "bvals", tmp_path / "bvecs")

    return read


FORMS = {
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ","),
    "commas and spaces": lambda text: text.replace(" ", ", "),
    "semicolons": lambda text: text.replace(" ", ";"),
    "CRLF": lambda text: text.replace("\n", " \r\n"),
    "no final newline": str.rstrip,
    "BOM and blank lines": lambda text: "\ufeff\n" + text.replace("\n", "\n\n"),
    "title and comment": lambda text: f"Gradient table, 2024\n# from the scanner\n{text}",
    "columns": lambda text: "\n".join(
        map(" ".join, zip(*map(str.split, text.splitlines()), strict=True))
    ),
}


@pytest.mark.parametrize(
    ("bvals", "bvecs"),
    [
        *(pytest.param(form(BVALS), form(BVECS), id=name) for name, form in FORMS.items()),
        ("5 1e3 1.0E+03 2000.", "1 1 0 .6\n0 0 -1 .8\n0 0 0 0"),
        ("0.004 1000 1000 2000", BVECS),
        ("5.000 1000.000 1000.000 2000.000", BVECS),
        (BVALS, "z x y\n" + COLUMNS),
        (BVALS, "# columns: Gz Gx Gy\n" + COLUMNS),
        (BVALS, 'Table 1\n"bvec z","bvec_x","Y (unit)"\n\n' + COLUMNS.replace(" ", ",")),
        (BVALS, "# z and x were checked against y\n" + FORMS["columns"](BVECS)),
        (BVALS, "nz,nx,ny\n" + COLUMNS),
        (BVALS, "# RotatedZ_xyz RotatedX_xyz RotatedY_xyz\n" + COLUMNS),
        (BVALS, "z_coord;x_coord;y_coord\n" + COLUMNS),
        (BVALS, "z (unit) x (unit) y (unit)\n" + COLUMNS),
        (BVALS, "V3 V1 V2\n" + COLUMNS),
        (BVALS, "g[2] g[0] g[1]\n" + COLUMNS),
        (BVALS, "# rows: z x y\n" + FORMS["columns"](COLUMNS)),
        (BVALS, "# from the scanner\nModel: Prisma Fit 3T\n" + FORMS["columns"](BVECS)),
        ("4.998 1000 1000 2000", BVECS),
        (BVALS, "NaN 1 0 0.6\nnan 0 -1 0.8\nNaN 0 0 0"),
    ],
)
def test_every_form_reads_like_the_clean_one(read, bvals, bvecs):
    gradients = read(bvals, bvecs)
    assert gradients.bvals.tolist() == [0, 1000, 1000, 2000]
    assert gradients.bvecs.tolist() == [[0, 0, 0], [1, 0, 0], [0, -1, 0], [0.6, 0.8, 0]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"bvals": "0 1 2 3"}, "bvals: no weighted volumes.*ms/µm²"),
        ({"bvals": "0 0 5 5"}, "bvals: no weighted volumes"),
        ({"bvals": "0 1e9 1e9 2e9"}, "bvals: the b-values of volumes 1, 2, 3 .*s/mm²"),
        ({"bvals": "0 -1000 nan 1000"}, "bvals: the b-values of volumes 1, 2 "),
        ({"bvals": "900 1000 1000 2000"}, "bvals: no b0 volume"),
        ({"bvals": "0 1000 1000"}, "bvecs: 4 vectors, but .*bvals has 3"),
        ({"bvals": "0 1,000 1,000 2,000"}, "bvals, line 1: a comma inside a number"),
        ({"bvals": "0 500 1.000 2.000"}, "bvals: 1.000 may mean 1000"),
        ({"bvals": "0 1000 1OOO 2000"}, "bvals, line 1: '1OOO' is not a number"),
        ({"bvals": '0,"1,000","1,000","2,000"'}, "bvals, line 1: a comma inside a number"),
        ({"bvals": "0 1000 #REF! 2000"}, "bvals, line 1: '#REF!' is not a number"),
        ({"bvecs": "#DIV/0! 0 0\n" + COLUMNS}, "bvecs, line 1: '#DIV/0!' is not a number"),
        ({"bvals": ""}, "bvals: holds no numbers"),
        ({"bvals": BVALS.encode("utf-16")}, "bvals: not UTF-8"),
        ({"bvals": "0 " * 2_000_000}, "bvals: larger than the limit"),
        ({"bvals": BVECS, "bvecs": BVALS}, "bvals: needs one row or one column"),
        ({"bvecs": BVALS}, "bvecs: needs three rows or three columns"),
        ({"bvecs": BVECS.replace(".", ",")}, "bvecs, line 1: a comma inside a number"),
        ({"bvecs": BVECS[:-3]}, "bvecs, line 3: 3 numbers, but earlier lines have 4"),
        ({"bvecs": BVECS.replace("0.8", "0.7")}, "bvecs: .* volumes 3 .*not of unit length"),
        ({"bvecs": BVECS.replace("1", "0")}, "bvecs: .* volumes 1, 2 .*have the vector 0 0 0"),
        ({"bvals": "0 1000", "bvecs": "0 0\n0 0\n0 0"}, "bvecs: .* volumes 1 .*only a trace"),
        ({"bvals": "0 500 1.000 2000"}, "bvals: 1.000 may mean 1000"),
        ({"bvals": "0 497.5 1.000 2.000"}, "bvals: 1.000 may mean 1000"),
        ({"bvals": "0 500 995 1.005"}, "bvals: 1.005 may mean 1005"),
        ({"bvecs": "x x z\n" + COLUMNS}, "bvecs: its columns are named x, x, z"),
        ({"bvecs": "# slice read phase\n" + COLUMNS}, "bvecs: .* named slice, read, phase"),
        ({"bvecs": "AP,FH,RL\n" + COLUMNS}, "bvecs: its columns are named AP, FH, RL"),
        ({"bvecs": BVECS.replace("-1", "nan")}, "bvecs: .* volumes 2 .*not of unit length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_by_name_and_cause(read, files, message):
    with pytest.raises(UserError, match=message):
        read(**files)


def test_a_trace_may_have_a_vector_of_nan(read):
    gradients = read(bvecs="0 1 nan 0.6\n0 0 nan 0.8\n0 0 nan 0")
    assert gradients.traces.tolist() == [False, False, True, False]


def test_wandering_b_values_make_three_shells():
    assert len(set(PROTOCOL.bvals)) > 10
    assert [shell.sum() for shell in PROTOCOL.shells().values()] == [90, 90, 90]


@pytest.mark.parametrize(
    ("folder", "b0s", "shells"),
    [
        ("gradient_forms/crlf", 1, [1000]),
        ("gradient_forms/tiny_nonzero_b0", 5, [1000]),
        ("gradient_forms/jittered_b_no_final_newline", 1, [1000]),
        ("hcp_gradients", 18, [1000, 2000, 3000]),
    ],
)
def test_real_files_read_as_in_dipy(real_data, folder, b0s, shells):
    files = [next((real_data / folder).glob(f"*{name}*")) for name in ("bval", "bvec")]
    gradients = read_gradients(*files)
    bvals, bvecs = read_bvals_bvecs(*map(str, files))
    weighted = gradients.weighted
    assert ((~weighted).sum(), list(gradients.shells())) == (b0s, shells)
    np.testing.assert_array_equal(gradients.bvals[weighted], bvals[weighted])
    np.testing.assert_array_equal(gradients.bvecs[weighted], bvecs[weighted])
