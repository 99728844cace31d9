"""The files and settings of one somatic call."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from varhone import __version__
from varhone.errors import require_choice, require_range
from varhone.execution.identity import Identity, digest, fingerprint
from varhone.files import PathArg, as_paths
from varhone.models.inference import PROVIDERS
from varhone.somatic.odds import MUTATIONS_PER_MB
from varhone.somatic.rules import CALLABLE_DEPTH, CandidateRules

_MOST_PARTS = 100_000


@dataclass(frozen=True)
class Settings:
    sieve: bool
    rules: CandidateRules
    min_qual: float | None
    min_normal_depth: int
    mutation_rate: float | None
    device: str
    germline_sites: bool = False
    callable_depth: int = CALLABLE_DEPTH
    allow_different_people: bool = False

    def __post_init__(self) -> None:
        require_choice("device", self.device, PROVIDERS)
        require_range("min_normal_depth", self.min_normal_depth, 0)
        require_range("callable_depth", self.callable_depth, 1)
        require_range("min_qual", self.min_qual or 0, 0)
        rate = MUTATIONS_PER_MB if self.mutation_rate is None else self.mutation_rate
        require_range("mutation_rate", rate, 0.001, 100_000)


@dataclass(frozen=True)
class Job:
    tumor: Path
    normal: Path
    reference: Path
    regions: Path | None
    model: Path | None
    exclude: Path | None
    panel: Path | None
    force_call: Path | None
    calls: tuple[Path, ...]
    settings: Settings

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Job":
        """From the arguments of a public function, which are named as our fields and the settings' are."""
        given = {each.name: arguments[each.name] for each in fields(Settings) if each.name in arguments}
        names = [each.name for each in fields(cls) if each.name not in ("calls", "settings")]
        paths: dict[str, Any] = {name: arguments.get(name) for name in names}
        paths = {name: None if path is None else Path(path) for name, path in paths.items()}
        # Other callers are ordered by their paths, which must so be the same on every machine.
        calls = tuple(sorted(Path(file).absolute() for file in as_paths(arguments.get("calls", ()))))
        return cls(**paths, calls=calls, settings=Settings(**given))

    @property
    def single_files(self) -> dict[str, Path]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Path)}

    @property
    def files(self) -> list[Path]:
        return [*self.single_files.values(), *self.calls]

    def absolute(self) -> "Job":
        paths: dict[str, Any] = {name: path.absolute() for name, path in self.single_files.items()}
        return replace(self, **paths)

    def identity(self, models: Sequence[PathArg]) -> Identity:
        """All that decides the records, given the models in use. Where the files lie is no part of it."""
        identity = {name: fingerprint(path) for name, path in self.single_files.items() if name != "model"}
        identity["model"] = digest([fingerprint(model) for model in dict.fromkeys(models)])
        identity["calls"] = digest([(file.name, fingerprint(file)) for file in self.calls])
        settings = asdict(self.settings)
        for name, value in (settings.pop("rules") | settings).items():
            if value is not None:
                identity[name] = value if isinstance(value, str) else repr(float(value))
        return identity | {"varhone's version": __version__}


def require_parts(parts: int | None) -> None:
    require_range("parts", 1 if parts is None else parts, 1, _MOST_PARTS)
