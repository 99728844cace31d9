"""What is known of a job once its inputs are checked and sampled."""

from dataclasses import dataclass

from varhone.execution.identity import Identity
from varhone.somatic.job import Job
from varhone.somatic.learning.artefacts import Artefacts
from varhone.somatic.learning.library import Library


@dataclass(frozen=True)
class Learned:
    """From a fixed sampling of the reads, once for the whole job."""

    glance: Library
    library: Library
    artefacts: Artefacts | None
    """None where they are not looked for."""


@dataclass(frozen=True)
class Brief:
    """What another process needs to call any part."""

    job: Job
    identity: Identity
    learned: Learned
