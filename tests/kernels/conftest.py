import pytest

from tests.kernels.awkward import QUIRKS, make_pair
from tests.kernels.scenes import load_scene, write_pair
from varhone.reads.flags import SECONDARY, UNMAPPED, UNTRUSTED

# The seed, the quirks, the contig, and the flags of the reads to leave out.
GENERATED = {
    "awkward": (1, (), "main", UNTRUSTED),
    "awkward_with_flagged_reads": (2, (), "main", UNMAPPED | SECONDARY),
    "contig_shorter_than_a_read": (3, (), "short", UNTRUSTED),
    "last_contig": (4, (), "last", UNTRUSTED),
} | {quirk: (5, (quirk,), "main", UNTRUSTED) for quirk in QUIRKS}

# The files that play the tumour and the normal, and the place.
REAL = {
    "strelka_demo": ("NA12891", "NA12892", "demo20", 974, 4058),
    "hcc1143_wes": ("tumor", "normal", "chr1_207107589", 134, 512),
    "na12878_novaseq_repeats": ("NA12878", "NA12878", "chr3_63897610", 132, 1394),
    "na12878_pacbio_clr": ("NA12878", "NA12878", "chr1_4132955", 6000, 6300),
}


@pytest.fixture(scope="session", params=[*GENERATED, *REAL])
def scene(request, tmp_path_factory):
    if request.param in GENERATED:
        seed, quirks, contig, ignored_flags = GENERATED[request.param]
        paths = write_pair(tmp_path_factory.mktemp("pair"), *make_pair(seed, quirks))
        return load_scene(paths, contig, ignored_flags=ignored_flags)
    folder = request.getfixturevalue("shared_data") / "data/somatic/train" / request.param
    tumor, normal, *place = REAL[request.param]
    return load_scene([folder / "reference.fa.gz", folder / f"{tumor}.bam", folder / f"{normal}.bam"], *place)
