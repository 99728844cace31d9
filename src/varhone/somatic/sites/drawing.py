"""A site's reads as text, for a terminal."""

from varhone.somatic.sites.excerpts import Excerpt, Pile, ShownRead
from varhone.somatic.weighing.support import ALT, OTHER, REF

_VERDICTS = {REF: "REF", ALT: "ALT", OTHER: "other"}
_MARGIN = 10
_LONGEST_INSERTION = 20
_KEY = ". as the reference   a-z low quality   - deleted   > < strand   +POS:inserted bases"


def draw(excerpt: Excerpt) -> str:
    columns = range(len(excerpt.reference))
    lines = [
        f"{excerpt.positions[0] + 1:>{_MARGIN - 1}} {excerpt.reference}",
        " " * _MARGIN + "".join("^" if column in excerpt.site else " " for column in columns),
    ]
    for role, pile in (("tumour", excerpt.tumor), ("normal", excerpt.normal)):
        lines += [f"  {role}: {_counts(pile)}", *(_line(read, excerpt) for read in pile.reads)]
    return "\n".join(line.rstrip() for line in [*lines, f"  {_KEY}"])


def _counts(pile: Pile) -> str:
    (ref, alt, depth), (forward, backward) = pile.support, pile.alt_strands
    counts = f"{alt} ALT ({forward} forward, {backward} reverse), {ref} REF, {depth - ref - alt} other"
    return counts + f"; {len(pile.reads)} shown" * (len(pile.reads) < depth)


def _line(read: ShownRead, excerpt: Excerpt) -> str:
    pairs = enumerate(zip(read.bases, excerpt.reference, strict=True))
    bases = "".join("." if base.upper() == ref and at in read.aligned else base for at, (base, ref) in pairs)
    notes = [
        f"+{excerpt.positions[column] + 1}:{inserted[:_LONGEST_INSERTION]}"
        + "..." * (len(inserted) > _LONGEST_INSERTION)
        for column, inserted in read.insertions.items()
    ]
    label = f"{_VERDICTS[read.verdict]} {'<' if read.is_reverse else '>'}"
    return " ".join([f"{label:>{_MARGIN - 1}}", bases, *notes])
