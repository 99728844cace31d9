"""Setting a cohort against itself or against a panel, as polishing and calling both do."""

from dataclasses import replace

from varhone.cnv.capture import captured
from varhone.cnv.cohort import Cohort
from varhone.cnv.genome_build import settled_build
from varhone.cnv.levels import Levels, Panel, levels_of, report_sexes
from varhone.cnv.measures import measured_otherwise
from varhone.cnv.ploidy import choose_build
from varhone.cnv.targets import log_respelling, target_difference
from varhone.errors import InputError
from varhone.files import PathArg


def comparable(
    cohort: Cohort,
    depth: PathArg,
    saved: Panel | None,
    panel: PathArg | None,
    build: str | None,
    sex: PathArg | None,
) -> Levels:
    """`depth` and `panel` are the files that `cohort` and `saved` came from."""
    on_target = captured(cohort, saved.targets if saved else None)
    if panel and saved:
        _check_panel(on_target, saved, choose_build(build or saved.build, cohort.targets), panel, depth)
        # GC comes from the panel, so that verdicts do not depend on whether a FASTA was given.
        levels = levels_of(replace(on_target, targets=saved.targets), saved.build, saved, sex)
    else:
        levels = levels_of(on_target, settled_build(build, cohort.targets, on_target), sex=sex)
    report_sexes(levels)
    return levels


def require_references(levels: Levels, depth: PathArg) -> None:
    """Alone, a sample cannot tell a weak probe from a loss; with one other, whose change it is."""
    if not levels.panel and (working := int((levels.typical > 0).sum())) < 3:
        remedy = "give at least 3, best 20 or more of one kit, or a --panel"
        raise InputError(depth, f"has {working} usable samples, too few to find CNVs in", remedy)


def _check_panel(cohort: Cohort, panel: Panel, build: str, panel_path: PathArg, depth_path: PathArg) -> None:
    if build != panel.build:
        raise InputError(panel_path, f"was made for {panel.build}", f"make it again with --build {build}")
    if unlike := measured_otherwise(cohort, panel):
        cause = f"holds {unlike[0]}, but {panel_path} was made from {unlike[1]}"
        raise InputError(depth_path, cause, "measure the sample as the panel's samples were measured")
    if difference := target_difference(cohort.targets, panel.targets):
        cause = f"its targets differ from those of {panel_path} ({difference})"
        raise InputError(depth_path, cause, "measure depth on the targets that the panel was made with")
    log_respelling(depth_path, cohort.targets.contigs, panel.targets, panel_path)
