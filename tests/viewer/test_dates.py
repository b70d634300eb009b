"""The page's dates, against cftime and NumPy."""

import cftime
import numpy as np
import pytest
from support import served

from .looking import stack

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::cftime.CFWarning")]

PRINT = """async ([units, calendar, values]) => {
    const dates = (await import("./dates.js")).datesOf(units, calendar, values);
    return dates && values.map((value) => dates.print(value));
}"""


def test_reference_dates_and_units_as_files_have_them(page):
    stack(side=4)
    with served("v") as urls:
        page.goto(urls["viewer"])
        for units, calendar, values in [
            ("days since -4713-01-01 12:00", "standard", [0.5, 1721422.5, 1721423.5, 2458894.5]),
            ("days since -0001-12-30", "julian", [0, 2, -365]),
            ("days since -0001-12-30", "proleptic_gregorian", [0, 2, 368]),
            ("seconds since 2020-02-15 00:00:00 0:00", "gregorian", [0, 86400]),
            ("days since 21000-01-01", "NOLEAP", [0, 59]),
            ("common_years since 1850-01-01", "noleap", [0, 170]),
            ("months since 1960-01-01", "360_day", [0, 13]),
        ]:
            dates = cftime.num2date(values, units, calendar)
            wanted = [date.strftime("%Y-%m-%d") for date in dates]
            assert page.evaluate(PRINT, [units, calendar, values]) == wanted, units
        for unit in "DMY":
            wanted = np.array([-400, 0, 601], f"M8[{unit}]").astype("M8[D]").astype(str).tolist()
            asked = [f"{unit} since 1970-01-01", "proleptic_gregorian", [-400, 0, 601]]
            assert page.evaluate(PRINT, asked) == wanted
        assert page.evaluate(PRINT, ["hours since 20200215T0600Z", None, [1]]) == [
            "2020-02-15 07:00"
        ]
        for units in ["months since 1960-01-01", "days since 0000-01-01"]:
            assert page.evaluate(PRINT, [units, None, [1]]) is None
