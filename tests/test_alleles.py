"""What B allele frequencies add to the evidence."""

import numpy as np
import pandas as pd
import pytest
from planted import Planted
from scipy import stats

import gpucnv
from gpucnv.kernels.alleles import ProbeAlleles, SampleAlleles, allele_ratios


def test_the_ratios_are_those_of_the_mixture():
    baf = np.r_[np.linspace(0, 1, 41), np.nan]
    probe, sample = ProbeAlleles(0.3, 0.02, 0.01), SampleAlleles(-0.01, 0.04, 0.003, 0.02)

    def density(centres):
        share = 0.6 * 2 * 0.3 * 0.7 * bool(centres)
        homozygous = stats.lomax.pdf(np.minimum(baf, 1 - baf), 2, scale=0.003) / 2
        cluster = sum(stats.t.pdf(baf, 7, centre + 0.01, 0.04) / len(centres) for centre in centres)
        return (1 - share) * homozygous + share * cluster + 0.03

    expected = [
        np.log(density(each) / density([1 / 2])) for each in ([], [1 / 3, 2 / 3], [1 / 4, 0.5, 0.5, 3 / 4])
    ]
    np.testing.assert_allclose(allele_ratios(baf, probe, sample), np.nan_to_num(expected), atol=2e-3)


@pytest.fixture(scope="module")
def planted():
    planted = Planted(noise=0.15).with_baf()
    planted.plant(100, 130, 0, 1).unbalance(100, 130, 0, 0.5)
    planted.plant(300, 330, 1, 1)  # Low, but with its heterozygotes.
    planted.genotypes[500:507, 2] = 0.5
    planted.signal[500:507, 2] = 0.22
    planted.unbalance(500, 507, 2, 1 / 6)
    planted.plant(700, 720, 3, 0).baf[700:720, 3] = planted.rng.random(20)
    return planted.unbalance(1600, 2900, 4, 0.5)  # A run of homozygosity.


def test_heterozygotes_veto_a_loss_and_thirds_support_a_gain(planted, tmp_path):
    planted.assert_calls(planted.run(tmp_path), [(0, 100, 130, 1), (2, 500, 507, 3), (3, 700, 720, 0)])
    without = planted.call(tmp_path, settings={"joint.baf": False})
    planted.assert_calls(without, [(0, 100, 130, 1), (1, 300, 330, 1), (3, 700, 720, 0)])


@pytest.mark.parametrize(("name", "pfb"), [("cnvi{}", 0.5), ("rs{}", 2)])
def test_a_probe_without_alleles_has_no_say(planted, tmp_path, name, pfb):
    rows = pd.Series(range(len(planted.pos)))
    marked = rows.between(300, 329)
    probes = pd.DataFrame({"Name": rows.map("rs{}".format).mask(marked, rows.map(name.format))})
    signal, baf = (
        probes.join(pd.DataFrame(each, columns=planted.names)) for each in (planted.signal, planted.baf)
    )
    pfbs = probes.assign(Chr=planted.chrom, Position=planted.pos, PFB=np.where(marked, pfb, 0.5))
    assert (1, 1) in [
        (call[0], call[3]) for call in planted.events(gpucnv.run(signal, tmp_path, baf=baf, probes=pfbs))
    ]


def test_a_lone_sample_takes_its_frequencies_from_the_pfb(planted, tmp_path):
    probes = pd.DataFrame({"Name": range(3000), "Chr": planted.chrom, "Position": planted.pos, "PFB": 0.9})
    rows = probes[["Name"]].assign(LRR=planted.signal[:, 0], BAF=planted.baf[:, 0])
    result = gpucnv.run(rows, tmp_path, probes=probes)
    assert result.stored_group()["model/reference/probe_alleles"][:, 0] == pytest.approx(0.9, abs=0.01)
    assert result.calls["cn"].tolist() == [1]
