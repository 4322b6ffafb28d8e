"""Mortality tables: units and layouts."""

import pytest
from helpers import refusal


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("rate", 8),
        ("Deaths per 100,000,rate", None),
        ("rate_per_100k", 800),
        ("死亡率(‰)", 8),
        ("Rate (%)", 0.8),
        ("rate", "0.8%"),
        ("mx", 0.008),
    ],
)
def test_mortality_units(ws, header, value):
    content = f"region,year,{header}\nA,2020,{value}\n" if value else '"Deaths per 100,000"\nregion,2020,2021\nA,800,\n'
    ws.load("mortality", content)
    assert ws.rows("select region, year, round(rate, 9) from raw.mortality") == [("A", 2020, 8)]


def test_a_unit_that_changes_is_refused(ws):
    ws.load("mortality", "region,year,rate\nA,2020,8\nB,2020,9\n")
    assert "A on line 2 (81 against 8)" in refusal(ws, "mortality", "region,year,rate\nA,2021,81\nB,2021,92\n")


def test_a_statistics_bureau_layout(ws):
    text = "数据库：分省年度数据\n指标：人口死亡率(‰)\n地区,2025年,2024年,2023年\n"
    text += "北京市,,6.08,6.13\n天津市,,6.96,--\n注：根据抽样调查推算。\n"
    assert ws.load("mortality", text.encode("gbk")).rejected_count == 0
    assert ws.rows("select region, year, rate from raw.mortality order by all") == [
        ("北京市", 2023, 6.13),
        ("北京市", 2024, 6.08),
        ("天津市", 2024, 6.96),
    ]
