"""Made-up files in other callers' formats."""

import gzip


def declared(field, *keys):
    return [f'##{field}=<ID={key},Number=1,Type=String,Description="">' for key in keys]


HEADERS = {
    "MuTect2": declared("INFO", "TLOD", "NLOD", "ECNT"),
    "Strelka2 SNVs": declared("INFO", "SGT", "QSS"),
    "Strelka2 indels": declared("INFO", "SGT", "QSI"),
    "MuSE": ['##MuSE_sump="sump"'],
    "SomaticSniper": declared("FORMAT", "IGT", "BCOUNT", "SSC"),
    "VarDict": declared("INFO", "STATUS", "SSF", "SHIFT3"),
    "VarScan2": declared("INFO", "SS", "SSC", "SPV"),
    "generic": [],
}


def write_calls(path, caller, *records, meta=(), newline="\n"):
    """Each record is its columns but ID, with spaces between them."""
    lines = ["##fileformat=VCFv4.1", *HEADERS[caller], *meta, "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
    lines += ["\t".join([*fields[:2], ".", *fields[2:]]) for fields in map(str.split, records)]
    content = "".join(line + newline for line in lines).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def write_table(path, *rows):
    """Each row is (contig, position, ref, alt) and a dictionary of columns; all rows have the same ones."""
    lines = [["CHROM", "POS", "ID", "REF", "ALT", *rows[0][1]]]
    lines += [[*allele[:2], ".", *allele[2:], *values.values()] for allele, values in rows]
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    return path
