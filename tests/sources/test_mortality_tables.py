"""Mortality tables: units and layouts."""

import shutil
from math import inf

import numpy as np
import pytest
from helpers import refusal

import scoring
from scoring.sources.mortality.ages import spans_of
from scoring.synthetic.lives import lives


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


ROWS = "select region, sex, age_group, year, round(rate, 6), deaths, exposure from raw.mortality order by all"


def hmd(ws, title, name, *rows, columns="Female Male Total"):
    lines = [f"{title}, \tLast modified: 01 Jan 2024;  Methods Protocol: v6 (2017)", ""]
    lines += ["".join(f"{cell:>14}" for cell in row.split()) for row in (f"Year Age {columns}", *rows)]
    return ws.file("\n".join(lines) + "\n", name)


def hmd_pair(ws, country="England and Wales, Total Population", prefix=""):
    return [
        hmd(
            ws,
            f"{country}, Deaths (period 1x1)",
            f"{prefix}D.txt",
            "2020 80 40.00 60.00 100.00",
            "2020 110+ 1.00 0.00 1.00",
        ),
        hmd(
            ws,
            f"{country}, Exposure to risk (period 1x1)",
            f"{prefix}E.txt",
            "2020 80 1000.00 1000.00 2000.00",
            "2020 110+ 2.00 0.00 2.00",
        ),
    ]


def test_deaths_and_exposures_are_one_load_in_any_order(ws):
    files = hmd_pair(ws)
    assert "exposures" in refusal(ws, "mortality", files[0])
    (loaded,) = scoring.load(ws.workspace, "mortality", *files)
    assert (loaded.name, loaded.row_count) == ("D.txt + E.txt", 5)
    assert ws.rows(ROWS)[:3] == [
        ("England and Wales", "female", "110+", 2020, 500, 1, 2),
        ("England and Wales", "female", "80", 2020, 40, 40, 1000),
        ("England and Wales", "male", "80", 2020, 60, 60, 1000),
    ]
    assert not scoring.load(ws.workspace, "mortality", *files[::-1])[0].is_new


def test_several_countries_are_paired_by_their_titles_also_in_the_inbox(ws):
    (deaths, exposures), others = hmd_pair(ws, "Chile", "1"), hmd_pair(ws, "Japan", "2")
    lone = hmd_pair(ws, "Italy", "3")[0]
    for file in (deaths, others[0], lone, others[1], exposures):
        shutil.copy(file, ws.path / "inbox/mortality")
    ws.night()
    assert ws.rows("select region, count(*) from raw.mortality group by 1 order by 1") == [("Chile", 5), ("Japan", 5)]
    assert [file.name for file in (ws.path / "inbox/refused/mortality").iterdir()] == ["3D.txt"]
    assert len(list((ws.path / "inbox/loaded/mortality").iterdir())) == 4


def test_the_database_s_rates_life_tables_and_cohorts(ws):
    scoring.load(ws.workspace, "mortality", *hmd_pair(ws, "Chile"))
    ws.load(
        "mortality",
        hmd(ws, "Chile, Death rates (period 1x1)", "M.txt", "2020 80 0.040000 0.070000 .", "2021 80 0.041000 . ."),
    )
    assert ws.rows("select sex, year, round(rate), deaths from raw.mortality where load_id = 2 order by all") == [
        ("female", 2020, 40, 40),
        ("female", 2021, 41, None),
        ("male", 2020, 70, None),
    ]
    rows = ("2020 80 0.05000 0.04878 0.50", "2020 81 0.06000 0.05825 0.50")
    ws.load("mortality", hmd(ws, "Peru, Life tables (period 1x1), Females", "f.txt", *rows, columns="mx qx ax"))
    assert ws.rows(ROWS)[-2] == ("Peru", "female", "80", 2020, 50, None, None)
    assert "years of birth" in refusal(ws, "mortality", hmd(ws, "Peru, Death rates (cohort 1x1)", "c.txt", *rows))


def test_a_wonder_export_with_its_notes(ws):
    lines = [
        '"Notes"|"State"|"State Code"|"Ten-Year Age Groups"|"Ten-Year Age Groups '
        'Code"|"Year"|Deaths|Population|Crude Rate',
        '|"Utah"|"49"|"< 1 year"|"1"|"2021"|200|50000|400.0',
        '|"Utah"|"49"|"1-4 years"|"1-4"|"2021"|15|200000|Unreliable',
        '|"Utah"|"49"|"5-14 years"|"5-14"|"2021"|Suppressed|500000|Suppressed',
        '|"Utah"|"49"|"Not Stated"|"NS"|"2021"|12|Not Applicable|Not Applicable',
        '"Total"|"Utah"|"49"|||"2021"|230|750000|30.7',
        '|"Utah"|"49"|"< 1 year"|"1"|"2022 (provisional)"|210|50000|420.0',
        '|"Utah"|"49"|"< 1 year"|"1"|"2023 (provisional and partial)"|90|50000|180.0',
        '"Total"||||||9999|99999|9999.0',
        '"---"',
        '"Dataset: Provisional Mortality Statistics"',
        *['"The 95% limits of a rate are shown for the"', '"population."'] * 70,
    ]
    loaded = ws.load("mortality", "\r\n".join(lines).replace("|", "\t"))
    assert ws.rows("select age_group, year, round(rate, 6) from raw.mortality order by all") == [
        ("1-4 years", 2021, 0.075),
        ("< 1 year", 2021, 4),
        ("< 1 year", 2022, 4.2),
    ]
    said = " ".join(loaded.notes)
    assert all(words in said for words in ("a partial year, 2023", "a suppressed value", "as they stand: 2022"))
    assert loaded.rejected_count == 0


def test_a_eurostat_table_needs_one_indicator_and_remembers_it(ws):
    text = "freq,indic_de,geo\\TIME_PERIOD\t2020 \t2021 \nA,GDEATHRT,DE\t11.9 b\t12.3 ep\nA,GDEATHRT,FR\t: \t9.8 p\n"
    text += "A,GBIRTHRT,DE\t9.3 \t9.6 \nA,DEATH,DE\t985572 \t1023687 \n"
    assert "--only indic_de=VALUE, where 'indic_de' holds DEATH, GBIRTHRT and GDEATHRT" in refusal(
        ws, "mortality", text
    )
    assert "No row has 'X'" in refusal(ws, "mortality", text, only={"indic_de": "X"})
    assert "holds deaths" in refusal(ws, "mortality", text, only={"indic_de": "DEATH"})
    file = ws.file(text)
    ws.cli("load", "mortality", file, "--only", "indic_de=gdeathrt", "--only", "geo=DE", "--only", "geo=FR")
    assert ws.rows("select region, year, rate from raw.mortality order by all") == [
        ("DE", 2020, 11.9),
        ("DE", 2021, 12.3),
        ("FR", 2021, 9.8),
    ]
    assert ws.load("mortality", text.replace("2021", "2022")).row_count == 3
    assert ws.load("mortality", file, only={"indic_de": "GDEATHRT", "geo": "FR"}).is_new


@pytest.fixture(scope="module")
def matrices():
    table = lives(1, 4, 2024).query("sex == 'male' and 50 <= age < 90")
    return [table.pivot(index="age", columns="year", values=column) for column in ("deaths", "exposure")]


@pytest.mark.parametrize("per", [1, 1000, 100_000])
@pytest.mark.parametrize("is_turned", [False, True])
def test_a_matrix_of_rates_is_read_in_the_unit_that_fits(ws, matrices, per, is_turned):
    rates = matrices[0] / matrices[1]
    text = (per * rates.T).to_csv() if is_turned else (per * rates).rename_axis(None).to_csv()
    assert f"per {per:,}, since nothing names a unit" in " ".join(
        ws.load("mortality", ws.file(text, "males.csv")).notes
    )
    assert ws.rows("select region, sex, rate from raw.mortality where age_group = '70' and year = 2023") == [
        ("all", "male", pytest.approx(1000 * rates.loc[70, 2023]))
    ]


def test_chances_of_dying_become_rates(ws, matrices):
    rates = matrices[0] / matrices[1]
    ws.load("mortality", ws.file((-np.expm1(-rates)).to_csv(), "qx.csv"))
    assert ws.value("select max(rate) from raw.mortality") == pytest.approx(1000 * rates.max(axis=None))


@pytest.mark.parametrize("names", [("Deaths.csv", "Population.csv"), ("table1.csv", "table2.csv")])
def test_matrices_of_counts_are_refused_alone_and_read_together(ws, matrices, names):
    files = [
        ws.file(matrix.to_csv(), name) for matrix, name in zip((matrices[0] // 20, matrices[1]), names, strict=True)
    ]
    assert all("exposure" in refusal(ws, "mortality", file) for file in files)
    scoring.load(ws.workspace, "mortality", *files)
    assert ws.value("select sum(deaths) from raw.mortality") == (matrices[0] // 20).sum(axis=None)


def test_another_population_does_not_pass_as_a_correction(ws, matrices):
    rates = matrices[0] / matrices[1]
    ws.load("mortality", rates.to_csv())
    assert "--set region=NAME" in refusal(ws, "mortality", (rates * 0.7).to_csv())
    ws.load("mortality", (rates * 0.7).to_csv(), constants={"region": "Wales"})
    assert ws.column("select distinct region from raw.mortality order by 1") == ["Wales", "all"]


@pytest.mark.parametrize(
    ("labels", "spans"),
    [
        (["< 1 year", "1-4 years", "5 – 14", "85+ years", "Total"], [(0, 1), (1, 5), (5, 15), (85, inf)]),
        (["Y_LT1", "Y1", "Y5-9", "Y_GE85", "UNK"], [(0, 1), (1, 2), (5, 10), (85, inf)]),
        (["Y98", "Y99", "Y_OPEN"], [(98, 99), (99, 100), (100, inf)]),
        (["Under 15", "15 to 64", "65 and over", "over 90"], [(0, 15), (15, 65), (65, inf), (91, inf)]),
        (["0", "1", "5", "10", "80"], [(0, 1), (1, 5), (5, 10), (10, 80), (80, inf)]),
        (["60.0", "[60, 65)", "６５岁", "100岁及以上"], [(60, 61), (60, 65), (65, 66), (100, inf)]),
    ],
)
def test_ages_as_they_are_written(labels, spans):
    assert list(spans_of(labels).values()) == spans


@pytest.mark.parametrize(
    ("column", "factor", "sign"), [("q_x", 1, ""), ("qx", 100, "%"), ("1000qx", 1000, ""), ("qx", 1000, "")]
)
def test_chances_as_they_are_printed(ws, column, factor, sign):
    rows = "".join(f"2020,{age},{factor * chance}{sign}\n" for age, chance in ((60, 0.008), (61, 0.009), (62, 0.01)))
    ws.load("mortality", f"year,age,{column}\n{rows}")
    assert ws.value("select max(rate) from raw.mortality") == pytest.approx(-1000 * np.log(0.99))


def test_an_abridged_table_s_chance_is_for_the_whole_group(ws):
    ws.load("mortality", "year,age,qx\n2020,70,0.1\n2020,75,0.17\n2020,80,0.3\n2020,85,1\n")
    assert ws.rows("select age_group, rate from raw.mortality order by 1")[-1] == (
        "80-84",
        pytest.approx(-200 * np.log(0.7)),
    )


@pytest.mark.parametrize("last", ["Y_OPEN", "Y_GE90", "Y90"])
def test_deaths_are_added_up_to_the_population_s_open_age(ws, last):
    header = "unit,age,geo\\time\t2020\n"
    deaths = "".join(
        f"NR,{age},MT\t{count}\n" for age, count in (("Y89", 30), ("Y90", 28), ("Y91", 25), ("Y_OPEN", 47))
    )
    files = [
        ws.file(header + deaths, "demo_magec.tsv"),
        ws.file(f"{header}NR,Y89,MT\t200\nNR,{last},MT\t500\n", "demo_pjan.tsv"),
    ]
    scoring.load(ws.workspace, "mortality", *files)
    assert ws.rows("select age_group, rate from raw.mortality order by rate") == [
        ("Y89", 150),
        (last.replace("Y_OPEN", "Y_GE90"), 200),
    ]


def test_a_count_of_claims_leaves_out_its_zeros(ws):
    deaths = ws.file("age,year,deaths\n60,2020,1\n62,2020,2\n", "claims.csv")
    exposure = "age,year,exposure_months\n60,2020,1200\n61,2020,1200\n62,2020,1200\n61,2021,1200\n"
    scoring.load(ws.workspace, "mortality", ws.file(exposure), deaths)
    assert ws.column("select round(rate, 6) from raw.mortality order by age_group") == [10, 0, 20]


def test_counts_in_other_units(ws):
    table = "year,Actual deaths,Expected deaths,{}\n2020,8000,1,{}\n"
    assert "thousands" in refusal(ws, "mortality", table.format("Population", 1000))
    ws.load("mortality", table.format("Population (thousands)", 1000))
    ws.load("mortality", table.format("Initial exposure", 1_004_000))
    assert ws.column("select rate from raw.mortality") == [8, 8]


def test_wonder_s_notes_give_the_state_and_the_cause(ws):
    text = (
        'Notes\tYear\tDeaths\tPopulation\n\t2020\t900\t1000000\n"---"\n"States: Ohio (39)"\n"ICD-10 Codes: I00-I99"\n'
    )
    assert "one cause, I00-I99" in " ".join(ws.load("mortality", text).notes)
    assert ws.column("select region from raw.mortality") == ["Ohio"]
