"""SomaticSeq's table: the columns that NeuSomatic reads, and the callers' verdicts in it."""

from collections.abc import Iterator, Mapping
from itertools import repeat

import numpy as np

from varhone.errors import InputError
from varhone.files import PathArg, numbered_lines
from varhone.genome.reference import Reference
from varhone.genome.variants import Variant, line_variants
from varhone.somatic.ensemble.dialects import (
    GENERIC,
    MUSE,
    NAMED,
    PASSED,
    REJECTED,
    VARSCAN2,
    WEAK,
    Dialect,
    Reading,
)
from varhone.tables import MISSING, open_table, split_row

_ALLELE_COLUMNS = ["CHROM", "POS", "ID", "REF", "ALT"]
_WORDS = dict.fromkeys(["True", "TRUE"], "1") | dict.fromkeys(["False", "FALSE", "nan", "NaN", *MISSING], "0")
_REMEDY = "give the table as SomaticSeq wrote it"
_SAMPLE_BLOCK = """
    {X}_DP {x}_REF_MQ:70 {x}_ALT_MQ:70 {x}_Z_Ranksums_MQ:-30 {x}_REF_BQ:41 {x}_ALT_BQ:41 {x}_Z_Ranksums_BQ:-30
    {x}_REF_NM {x}_ALT_NM {x}_NM_Diff:-100
    {x}_REF_Concordant {x}_REF_Discordant {x}_ALT_Concordant {x}_ALT_Discordant {x}_Concordance_FET:1
    {X}_REF_FOR {X}_REF_REV {X}_ALT_FOR {X}_ALT_REV {x}_StrandBias_FET:1 {x}_Z_Ranksums_EndPos:-30
    {x}_REF_Clipped_Reads {x}_ALT_Clipped_Reads {x}_Clipping_FET:1 {x}_MQ0 {x}_Other_Reads {x}_Poor_Reads
    {x}_REF_InDel_3bp {x}_REF_InDel_2bp {x}_REF_InDel_1bp
    {x}_ALT_InDel_3bp {x}_ALT_InDel_2bp {x}_ALT_InDel_1bp
"""
_CHANNELS = f"""
    if_MuTect:1 if_VarScan2:1 if_SomaticSniper:1 if_VarDict:1 MuSE_Tier:1 if_Strelka:1
    Strelka_Score:40 Strelka_QSS:200 Strelka_TQSS:4 VarScan2_Score:60 Sniper_Score:120 VarDict_Score:120
    if_dbsnp:1 COMMON:1 Consistent_Mates Inconsistent_Mates {_SAMPLE_BLOCK.format(X="N", x="nBAM")}
    M2_NLOD M2_TLOD M2_STR:1 M2_ECNT:40 SOR MSI MSILEN:10 SHIFT3
    MaxHomopolymer_Length:50 SiteHomopolymer_Length:50 {_SAMPLE_BLOCK.format(X="T", x="tBAM")}
    InDel_Length:-30
"""
"""Each column with its upper limit (100). A negative limit is the lower one of a range centred on zero."""
COLUMNS = [word.partition(":")[0] for word in _CHANNELS.split()]
_LIMITS = np.array([float(word.partition(":")[2] or 100) for word in _CHANNELS.split()])
_LOWS, _HIGHS = np.minimum(_LIMITS, 0), abs(_LIMITS)
STEPS, ABSENT = 10_000, 65_535
CHANNEL_ROW = np.dtype([("steps", np.uint16, len(COLUMNS))])


def in_steps(values: Mapping[str, float]) -> np.ndarray:
    """How far up its range each column lies, from 0 to STEPS; ABSENT for one that is not given."""
    given = np.fromiter(map(values.get, COLUMNS, repeat(np.nan)), float)
    shares = (given.clip(_LOWS, _HIGHS) - _LOWS) / (_HIGHS - _LOWS)
    return np.where(np.isnan(given), ABSENT, np.rint(STEPS * shares)).astype(np.uint16)


def is_table(file: PathArg) -> bool:
    is_vcf = next(numbered_lines(file), (0, ""))[1].startswith("##fileformat")
    return not is_vcf and open_table(file, _is_heading) is not None


def _is_heading(cells: list[str]) -> bool:
    titles = [cell.removeprefix("#") for cell in cells]
    return set(_ALLELE_COLUMNS) <= set(titles) and any(title.startswith("if_") for title in titles)


def table_rows(file: PathArg, reference: Reference) -> Iterator[tuple[list[Variant], dict[str, float]]]:
    """Each row's normalised alleles and its numbers. Joined tables may each keep their heading."""
    if (table := open_table(file, _is_heading)) is None:
        raise InputError(file, "has no heading of a SomaticSeq table", _REMEDY)
    heading, places, wanted = _columns(table.header)
    for number, line in table.lines:
        fields, where = split_row(line, table.separator), f"{file}, line {number}"
        if "POS" in fields and _is_heading(fields):
            heading, places, wanted = _columns(fields)
        elif any(fields):
            if len(fields) != len(heading):
                raise InputError(
                    where, f"has {len(fields)} columns under a heading of {len(heading)}", _REMEDY
                )
            try:
                values = {heading[at]: float(_WORDS.get(fields[at], fields[at])) for at in wanted}
            except ValueError as error:
                raise InputError(where, str(error)[:100], _REMEDY) from None
            yield line_variants([*(fields[at] for at in places), ".", ".", "."], where, reference), values


def _columns(cells: list[str]) -> tuple[list[str], list[int], list[int]]:
    """The titles, and which columns hold the allele and the numbers."""
    heading = [cell.removeprefix("#") for cell in cells]
    wanted = [at for at, name in enumerate(heading) if name in COLUMNS or name.startswith("if_")]
    return heading, list(map(heading.index, _ALLELE_COLUMNS)), wanted


def readings(values: Mapping[str, float]) -> Iterator[tuple[str, Dialect, Reading]]:
    """What each caller said in one row."""
    for dialect in NAMED:
        flag = values.get(dialect.verdict_column, 0)
        scores = [values.get(column, 0) for column in dialect.score_columns]
        if flag > 0:
            yield dialect.name, dialect, (PASSED if flag >= 1 or dialect is MUSE else WEAK, scores)
        elif scores[0] > 0 and dialect is not VARSCAN2:  # SomaticSeq computes that score for every row
            yield dialect.name, dialect, (REJECTED, scores)
    for column, flag in values.items():
        if flag > 0 and column.startswith("if_") and column not in COLUMNS and column != "if_COSMIC":
            yield column.removeprefix("if_"), GENERIC, (PASSED if flag >= 1 else WEAK, [])
