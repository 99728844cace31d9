"""A CRAM is decoded with the given FASTA, wherever its header and the environment say that one is."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pysam
import pytest

import varhone
from tests.real_files.lab import CONTIGS, TARGETS, passing, to_cram

BY_DIGEST = {hashlib.md5(bases.encode()).hexdigest(): bases for bases in CONTIGS.values()}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A reference server on loopback, which REF_PATH names. It lists the paths that it was asked for."""
    asked = []

    class Sequences(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            bases = BY_DIGEST.get(self.path.rpartition("/")[2], "")
            self.send_response(200 if bases else 404)
            self.end_headers()
            self.wfile.write(bases.encode())

    with HTTPServer(("127.0.0.1", 0), Sequences) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("REF_PATH", f"{url}/%s")
        monkeypatch.setenv("REF_CACHE", f"{tmp_path}/cache/%s")
        yield SimpleNamespace(url=url, asked=asked)
        http.shutdown()


@pytest.fixture
def cram(lab, server):
    """With both contigs in one slice, and a header that points at the server."""
    options = "--output-fmt-option", "multi_seq_per_slice=1"
    made = to_cram(lab.bam("tumor"), gone := lab.fasta(name="gone.fa"), *options)
    header = pysam.view("-H", "--no-PG", str(made)).replace(str(gone), f"{server.url}/ref.fa")
    assert header.count(f"UR:{server.url}") == 2
    (lab.folder / "header.sam").write_text(header)
    pysam.reheader("-i", "-P", str(lab.folder / "header.sam"), str(made))
    pysam.index(str(made))
    gone.unlink()
    server.asked.clear()
    return made


def test_htslib_left_to_itself_would_download(cram, server):
    script = "import sys, pysam; print(len(list(pysam.AlignmentFile(sys.argv[1]))))"
    assert subprocess.check_output([sys.executable, "-c", script, cram], text=True) == "150\n"
    assert server.asked


def test_the_given_fasta_is_used(lab, plain, cram, server):
    assert lab.results(tumor=cram) == plain
    varhone.cnv_depth([cram], lab.folder / "depth.tsv", window=500, threads=1)
    assert not server.asked and not (lab.folder / "cache").exists()


def test_a_contig_that_the_fasta_lacks_is_not_sought(lab, plain, cram, server):
    fasta = lab.fasta({"chr1": CONTIGS["chr1"]})
    assert passing(lab.call(cram, reference=fasta, regions=lab.bed(TARGETS[:2]))) == passing(plain[0][:2])
    with pytest.raises(varhone.InputError, match="contig 'chr2' is not in"):
        lab.call(cram, reference=fasta)
    with pytest.raises(varhone.InputError, match=r"cannot be decoded|largely differ"):
        lab.call(cram, reference=lab.fasta({name: bases[::-1] for name, bases in CONTIGS.items()}))
    assert not server.asked


def test_an_htsget_ticket_is_not_followed(lab, server, refused):
    (ticket := lab.folder / "x.bam").write_text(
        json.dumps({"htsget": {"urls": [{"url": f"{server.url}/x"}]}})
    )
    refused("is not BAM or CRAM", tumor=ticket)
    assert not server.asked


@pytest.mark.parametrize("role", ["tumor", "reference", "regions"])
def test_a_url_is_not_a_file(server, refused, role):
    refused("no such file", **{role: f"{server.url}/file"})
    assert not server.asked
