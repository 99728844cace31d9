"""Neural variant calling at the speed of reading the files.

Each command is one function here. They are imported on first use, so `import varhone` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from varhone.errors import InputError as InputError
from varhone.errors import WorkerKilledError as WorkerKilledError
from varhone.errors import needing_extra

if TYPE_CHECKING:
    from varhone.cnv.calling import call_cnv as call_cnv
    from varhone.cnv.depth import cnv_depth as cnv_depth
    from varhone.cnv.panel import cnv_panel as cnv_panel
    from varhone.cnv.polish import polish_cnv as polish_cnv
    from varhone.demonstration import demo as demo
    from varhone.evaluate.cnv import evaluate_cnv as evaluate_cnv
    from varhone.evaluate.somatic import evaluate_somatic as evaluate_somatic
    from varhone.execution.sheet import SamplesFailed as SamplesFailed
    from varhone.models.catalogue import list_models as list_models
    from varhone.models.file import load_model as load_model
    from varhone.report.writing import write_report as write_report
    from varhone.somatic.batch import gather_somatic as gather_somatic
    from varhone.somatic.batch import plan_somatic as plan_somatic
    from varhone.somatic.batch import run_somatic_part as run_somatic_part
    from varhone.somatic.caller import call_somatic as call_somatic
    from varhone.somatic.cohort import call_somatic_cohort as call_somatic_cohort
    from varhone.somatic.rules import CandidateRules as CandidateRules
    from varhone.somatic.sites.explaining import explain_somatic as explain_somatic
    from varhone.somatic.sites.normals import somatic_panel as somatic_panel
    from varhone.synth.mix import mix as mix
    from varhone.synth.settings import Planting as Planting
    from varhone.synth.spike import spike as spike
    from varhone.training.cnv import train_cnv as train_cnv
    from varhone.training.importing.recognition import import_model as import_model
    from varhone.training.somatic import train_somatic as train_somatic

__version__ = "0.3.0"
_HOMES = {
    "CandidateRules": "somatic.rules",
    "Planting": "synth.settings",
    "SamplesFailed": "execution.sheet",
    "call_cnv": "cnv.calling",
    "call_somatic": "somatic.caller",
    "call_somatic_cohort": "somatic.cohort",
    "cnv_depth": "cnv.depth",
    "cnv_panel": "cnv.panel",
    "demo": "demonstration",
    "evaluate_cnv": "evaluate.cnv",
    "evaluate_somatic": "evaluate.somatic",
    "explain_somatic": "somatic.sites.explaining",
    "gather_somatic": "somatic.batch",
    "import_model": "training.importing.recognition",
    "list_models": "models.catalogue",
    "load_model": "models.file",
    "mix": "synth.mix",
    "plan_somatic": "somatic.batch",
    "polish_cnv": "cnv.polish",
    "run_somatic_part": "somatic.batch",
    "somatic_panel": "somatic.sites.normals",
    "spike": "synth.spike",
    "train_cnv": "training.cnv",
    "train_somatic": "training.somatic",
    "write_report": "report.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'varhone' has no attribute {name!r}")
    with needing_extra("train", "training"):
        return getattr(import_module(f"varhone.{_HOMES[name]}"), name)
