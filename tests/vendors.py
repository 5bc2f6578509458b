"""One small cohort, as each vendor or tool would write it. Every writer returns the arguments of `read`."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Truth(NamedTuple):
    """Probes in genome order, and probes × samples frames."""

    probes: pd.DataFrame
    log2: pd.DataFrame
    baf: pd.DataFrame
    depth: pd.DataFrame


def make_truth(n_probes=60, samples=("007", "NA", "Müller"), seed=0):
    rng = np.random.default_rng(seed)
    chrom = np.array(["1", "2", "X"])[np.arange(n_probes) * 3 // n_probes]
    names = [f"rs{number}" for number in rng.permutation(n_probes)]
    probes = pd.DataFrame({"probe": names, "chrom": chrom, "pos": 1000 * np.arange(1, n_probes + 1)})
    shape = n_probes, len(samples)
    values = rng.normal(0, 0.2, shape), rng.choice([0.01, 0.52, 0.98], shape), rng.poisson(40, shape)
    return Truth(probes, *(pd.DataFrame(each.round(4), columns=list(samples)) for each in values))


def table(columns, **options):
    options = {"sep": "\t", "index": False, "na_rep": "NaN", "lineterminator": "\n", **options}
    return pd.DataFrame(columns).to_csv(**options)


def save(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


def shuffled(columns):
    return pd.DataFrame(columns).sample(frac=1, random_state=1)


def report_header(probes, samples, more=""):
    return f"[Header]\nContent\t\tchip.bpm\nNum SNPs\t{probes}\nNum Samples\t{samples}\n{more}[Data]\n"


def long_rows(truth, by="sample"):
    probes = truth.probes.set_axis(["SNP Name", "Chr", "Position"], axis=1)
    parts = [
        probes.assign(
            **{"Sample ID": name, "X": 1.5, "B Allele Freq": truth.baf[name], "Log R Ratio": column}
        )
        for name, column in truth.log2.items()
    ]
    rows = pd.concat(part.sort_values("SNP Name") for part in parts)
    orders = {"sample": rows, "snp": rows.sort_values("SNP Name", kind="stable")}
    return orders[by] if by in orders else rows.sample(frac=1, random_state=2)


def final_report(truth, folder, by="sample"):
    text = report_header(*truth.log2.shape) + table(long_rows(truth, by))
    return {"inputs": save(folder, "FinalReport.txt", text)}


def report_by_snp(truth, folder):
    return final_report(truth, folder, "snp")


def report_in_no_order(truth, folder):
    return final_report(truth, folder, "chance")


def report_beside_its_map(truth, folder):
    rows = long_rows(truth).drop(columns=["Chr", "Position"])
    save(folder, "FinalReport.csv", (report_header(*truth.log2.shape) + table(rows)).replace("\t", ","))
    snp_map = truth.probes.set_axis(["Name", "Chromosome", "Position"], axis=1)
    save(folder, "SNP_Map.txt", table(snp_map.assign(**{"GenTrain Score": 0.8, "SNP": "[A/G]", "NormID": 1})))
    save(folder, "Sample_Map.txt", table({"Index": [1, 2], "Name": ["a", "b"], "ID": ["a", "b"]}))
    return {"inputs": folder}


def reports_without_a_sample_column(truth, folder):
    for number, (name, rows) in enumerate(long_rows(truth).groupby("Sample ID", sort=False), 1):
        header = report_header(*truth.log2.shape, f"File \t{number} of {truth.log2.shape[1]}\n")
        save(folder, f"{name}.txt", header + table(rows.drop(columns="Sample ID")))
    return {"inputs": folder}


def penncnv_list_and_bim(truth, folder):
    for number, name in enumerate(truth.log2):
        columns = {f"{name}.Log R Ratio": truth.log2[name], f"{name}.B Allele Freq": truth.baf[name]}
        save(folder, f"scan {number}.txt", table(shuffled({"Name": truth.probes["probe"], **columns})))
    listed = "".join(f"scan {number}.txt\r\n" for number in range(truth.log2.shape[1]))
    return {"inputs": save(folder, "list", listed), "probes": save(folder, "map.txt", bim(truth.probes))}


def bim(probes):
    columns = probes[["chrom", "probe"]].assign(cm=0, pos=probes["pos"], a="A", b="G")
    return table(columns, header=False)


def wide_table_and_bed(truth, folder):
    probes = truth.probes
    bed = {
        "chrom": "chr" + probes["chrom"],
        "start": probes["pos"] - 1,
        "end": probes["pos"],
        "n": probes["probe"],
    }
    return {
        "inputs": save(folder, "log2.tsv", table(probes[["probe"]].join(truth.log2))),
        "probes": save(folder, "probes.bed", "track name=array\n" + table(shuffled(bed), header=False)),
        "one_based": True,  # A BED keeps its own rule.
    }


def folder_of_everything(truth, folder):
    save(folder, "a.tsv", table(truth.probes.join(truth.baf)))
    save(folder, "b.tsv", table(truth.probes.join(truth.log2)))
    save(folder, "c.tsv", table(truth.probes.join(truth.depth * 0 + 2)))
    save(folder, "samples.tsv", table({"sample": list(truth.log2), "sex": "F"}))
    save(folder, "calls.tsv", "sample\tchrom\tstart\tend\tcn\n007\t1\t5\t9\t1\n")
    (folder / "plot.png").write_bytes(b"\x89PNG\xff")
    return {"inputs": folder}


def files_by_chromosome(truth, folder):
    for chrom, rows in truth.probes.join(truth.log2).groupby("chrom"):
        save(folder, f"chr{chrom}.tsv", table(rows if chrom == "1" else rows.iloc[:, ::-1]))
    return {"inputs": folder}


def agilent(truth, folder):
    above = "TYPE\ttext\tinteger\nFEPARAMS\tGrid_GenomicBuild\tRows\nDATA\thg19:GRCh37:Feb2009\t5\n*\n"
    above += "TYPE\tfloat\nSTATS\tSpread\nDATA\t0.2\n*\nTYPE\tinteger\tinteger\ttext\ttext\tfloat\tfloat\n"
    probes = truth.probes
    places = (
        "chr" + probes["chrom"] + ":" + probes["pos"].astype(str) + "-" + (probes["pos"] + 59).astype(str)
    )
    for name, log2 in truth.log2.items():
        rows = {
            "FEATURES": "DATA",
            "FeatureNum": probes.index,
            "ControlType": 0,
            "ProbeName": probes["probe"],
        }
        rows |= {"SystematicName": places, "PositionX": 0.5, "LogRatio": log2 / np.log2(10)}
        others = "DATA\t900\t1\tBright\tchr1:5-64\t1\t0.1\nDATA\t901\t0\tA_1\tunmapped\t1\t0.1\n"
        save(folder, f"{name}.txt", above + table(shuffled(rows)) + others)
    return {"inputs": folder}


def nimblegen(truth, folder):
    for name, log2 in truth.log2.items():
        rows = {
            "POSITION": 7,
            "CHROMOSOME": "chr" + truth.probes["chrom"],
            "CHR_POSITION": truth.probes["pos"],
        }
        save(folder, f"{name}.txt", table(rows | {"RATIO": 1.0, "RATIO_CORRECTED": log2, "COUNT": 1}))
    return {"inputs": folder}


def affymetrix(truth, folder):
    above = "".join(f"#%option-{number}=a value, of some length\n" for number in range(900))
    probes = truth.probes.replace({"chrom": {"X": "24"}}).set_axis(
        ["ProbeSetName", "Chromosome", "Position"], axis=1
    )
    for name, log2 in truth.log2.items():
        rows = probes.assign(CNState=2, Log2Ratio=log2, WeightedLog2Ratio=0.5, **{"Allele Difference": 1.1})
        save(folder, f"{name}.CN5.CNCHP.txt", above + table(rows))
    return {"inputs": folder}


def geo(truth, folder, processing="log10 of Cy5/Cy3"):
    spots = pd.Series(range(1, len(truth.probes) + 1))
    values = pd.DataFrame({"ID_REF": spots}).join(truth.log2 / np.log2(10))
    matrix = (
        f'!Series_title\t"A study"\n\n!Sample_data_processing\t"{processing}"\n!series_matrix_table_begin\n'
    )
    matrix += table(values, quoting=2) + "!series_matrix_table_end\n"
    places = "chr" + truth.probes["chrom"] + ":" + truth.probes["pos"].astype(str).str.zfill(9)
    platform = {
        "ID": spots,
        "NAME": truth.probes["probe"],
        "CONTROL_TYPE": "FALSE",
        "CHROMOSOMAL_LOCATION": places,
    }
    soft = f"^PLATFORM = GPL1\n#ID = spot\n!platform_table_begin\n{table(platform)}!platform_table_end\n"
    soft += "^SAMPLE = GSM1\n!sample_table_begin\nID_REF\tVALUE\n1\t0.5\n!sample_table_end\n"
    return {"inputs": [save(folder, "series_matrix.txt", matrix), save(folder, "family.soft", soft)]}


def igv(truth, folder, values=None):
    probes = truth.probes.assign(pos=truth.probes["pos"] - 1).set_axis(
        ["SNP", "Chromosome", "PhysicalPosition"], axis=1
    )
    rows = probes.join(truth.log2 if values is None else values)
    return {"inputs": save(folder, "cohort.cn", "#track graphType=points\n" + table(rows))}


def igv_copies(truth, folder):
    return igv(truth, folder, 2 * 2**truth.log2)


def biobank(truth, folder):
    for chrom, probes in truth.probes.groupby("chrom"):
        for kind, values in (("l2r", truth.log2), ("baf", truth.baf)):
            text = table(values.loc[probes.index], sep=" ", header=False, na_rep="-1")
            save(folder, f"ukb_{kind}_chr{chrom}_v2.txt", text)
        save(folder, f"ukb_snp_chr{chrom}_v2.bim", bim(probes))
    save(folder, "ukb.fam", "".join(f"{name} {name} 0 0 2 Batch_b001\n" for name in truth.log2))
    return {"inputs": folder}


def vcf_text(truth):
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=1,length=249250621>", "##contig=<ID=2>", "##contig=<ID=X>"]
    lines += [f'##FORMAT=<ID={name},Number=1,Type=Float,Description="">' for name in ("BAF", "LRR")]
    lines.append(
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *truth.log2])
    )
    for row, (probe, chrom, pos) in truth.probes.iterrows():
        cells = [
            f"{baf}:{log2}".removesuffix(":nan")
            for baf, log2 in zip(truth.baf.loc[row], truth.log2.loc[row], strict=True)
        ]
        lines.append("\t".join([chrom, str(pos), probe, "A", "G", ".", ".", ".", "BAF:LRR", *cells]))
    return "\n".join(lines) + "\n"


def vcf(truth, folder):
    return {"inputs": save(folder, "signal.vcf", vcf_text(truth))}


def bins(truth, first=0):
    return {
        "chrom": truth.probes["chrom"],
        "start": truth.probes["pos"] - 1 + first,
        "end": truth.probes["pos"] + 99,
    }


def cnvkit_ratios(truth, folder):
    for name, log2 in truth.log2.items():
        rows = (
            pd.DataFrame(bins(truth)).rename(columns={"chrom": "chromosome"}).assign(gene="A,B", depth=30.5)
        )
        save(folder, f"{name}.cnr", table(rows.assign(log2=log2, weight=0.9)))
        save(folder, f"{name}.cns", table(rows.assign(log2=0.5, probes=9, weight=0.9)[:3]))
        save(folder, f"{name}.targetcoverage.cnn", table(rows.assign(log2=5)))
    return {"inputs": folder}


def cnvkit_depth(truth, folder):
    rows = pd.DataFrame(bins(truth)).rename(columns={"chrom": "chromosome"}).assign(gene="-", log2=5.2)
    for name, depth in truth.depth.items():
        save(folder, f"{name}.targetcoverage.cnn", table(rows.assign(depth=depth)))
        save(folder, f"{name}.antitargetcoverage.cnn", table(rows.assign(depth=0.2)))
    save(folder, "reference.cnn", table(rows.assign(depth=30, gc=0.5, spread=0.1)))
    return {"inputs": folder}


def mosdepth(truth, folder):
    for name, depth in truth.depth.items():
        rows = pd.DataFrame(bins(truth)).assign(name="ID", depth=depth.astype(float))
        decoy = "chrUn_KI270302v1\t0\t99\tz\t3.00\n"
        save(folder, f"{name}.regions.bed", table(rows, header=False, float_format="%.2f") + decoy)
        save(folder, f"{name}.per-base.bed", "1\t0\t7\t0\n1\t7\t90\t3\n")
        save(folder, f"{name}.mosdepth.summary.txt", "chrom\tlength\tbases\tmean\n1\t900\t90\t0.1\n")
    return {"inputs": folder}


def gatk(truth, folder):
    contigs = "".join(f"@SQ\tSN:contig{number}\tLN:5000\tM5:{'0' * 32}\n" for number in range(900))
    for number, (name, depth) in enumerate(truth.depth.items()):
        rows = (
            pd.DataFrame(bins(truth, 1)).assign(n=depth).set_axis(["CONTIG", "START", "END", "COUNT"], axis=1)
        )
        above = f"@HD\tVN:1.6\n{contigs}@RG\tID:GATKCopyNumber\tSM:{name}\n"
        save(folder, f"{number}.counts.tsv", above + table(rows))
    return {"inputs": folder}


def feature_counts(truth, folder):
    rows = pd.DataFrame({"Geneid": "g", **bins(truth, 1), "Strand": "+", "Length": 100}).join(truth.depth)
    return {"inputs": save(folder, "counts.txt", "# Program:featureCounts\n" + table(rows))}


def deeptools(truth, folder):
    rows = pd.DataFrame(bins(truth)).join(truth.depth).rename(columns="'{}'".format)
    return {"inputs": save(folder, "counts.tab", "#" + table(rows))}


def long_depth(truth, folder):
    rows = (
        pd.DataFrame(bins(truth))
        .join(truth.depth)
        .melt(list(bins(truth)), var_name="sample", value_name="count")
    )
    return {"inputs": save(folder, "tidy.tsv", table(rows))}


WITH_BAF = [
    *(
        final_report,
        report_by_snp,
        report_in_no_order,
        report_beside_its_map,
        reports_without_a_sample_column,
    ),
    *(penncnv_list_and_bim, folder_of_everything, biobank, vcf),
]
RATIOS = [
    wide_table_and_bed,
    files_by_chromosome,
    agilent,
    nimblegen,
    affymetrix,
    geo,
    igv,
    igv_copies,
    cnvkit_ratios,
]
DEPTHS = [cnvkit_depth, mosdepth, gatk, feature_counts, deeptools, long_depth]
