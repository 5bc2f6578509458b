"""What each kind of assay looks like. docs/simulation.md says where the numbers were measured."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Platform:
    """An assay's probes, artefacts and CNVs. Amplitudes are in log2; a spread is the s.d. of a log."""

    signal_kind: str = "log2"
    has_baf: bool = False
    probe_width: int
    spacing: int  # median base pairs between one probe's end and the next one's start

    noise: float  # of a typical probe in a typical sample; for depth, on top of counting noise
    tail_degrees: float  # of Student's t
    carry_over: float = 0.0  # how much of a probe's noise its neighbour gets too
    sample_noise_spread: float
    probe_noise_spread: float
    missing: float
    offset: float  # s.d. of the probes' own levels
    factors: tuple[float, ...]  # r.m.s. of each pattern that samples share; the first stands for GC
    smooth_share: float  # of the GC pattern's variance; the rest changes from probe to probe
    wave_probes: int  # how far the smooth part stays correlated
    own_wave: float

    levels: tuple[float, ...] = ()  # at 0, 1, 2... copies; depth is proportional to copies instead
    zero_copy_noise: float = 0.0
    response_spread: float = 0.0  # of how strongly a probe responds to copy number
    x_shift: float = 0.0  # level of two copies of X, which depends on the reference's sex

    probes_per_common_locus: int
    probes_per_rare_event: int  # in one sample
    median_length: float  # of a common locus, in probes; rare events are half as long again
    length_spread: float = 1.0
    smallest_probe_share: float = 1.0  # how little of its probe a one-probe CNV may cover


PLATFORMS = {
    "snp": Platform(
        has_baf=True,
        probe_width=1,
        spacing=1900,
        noise=0.095,
        tail_degrees=7,
        sample_noise_spread=0.18,
        probe_noise_spread=0.19,
        missing=0.0006,
        offset=0.07,
        factors=(0.047, 0.033, 0.028, 0.022, 0.018, 0.015, 0.014, 0.012),
        smooth_share=0.2,
        wave_probes=512,
        own_wave=0.015,
        levels=(-4.0, -0.55, 0.0, 0.3, 0.52, 0.68, 0.8),
        zero_copy_noise=1.5,
        response_spread=0.3,
        x_shift=0.22,
        probes_per_common_locus=1000,
        probes_per_rare_event=20_000,
        median_length=7,
    ),
    "oligo": Platform(
        probe_width=60,
        spacing=1800,
        noise=0.14,
        tail_degrees=8,
        sample_noise_spread=0.1,
        probe_noise_spread=0.24,
        missing=0.0006,
        offset=0.07,
        factors=(0.12, 0.054, 0.046, 0.035, 0.03, 0.028),
        smooth_share=0.7,
        wave_probes=256,
        own_wave=0.02,
        levels=(-1.8, -0.55, 0.0, 0.32, 0.55, 0.72, 0.85),
        zero_copy_noise=0.3,
        response_spread=0.25,
        x_shift=0.32,
        probes_per_common_locus=1000,
        probes_per_rare_event=20_000,
        median_length=7,
    ),
    "bac": Platform(
        probe_width=100_000,
        spacing=20_000,
        noise=0.036,
        tail_degrees=5,
        sample_noise_spread=0.26,
        probe_noise_spread=0.33,
        missing=0.08,
        offset=0.045,
        factors=(0.03, 0.019, 0.014, 0.013),
        smooth_share=0.35,
        wave_probes=16,
        own_wave=0.015,
        levels=(-2.5, -0.76, 0.0, 0.48, 0.85, 1.1, 1.3),
        zero_copy_noise=0.3,
        response_spread=0.1,
        x_shift=0.73,
        probes_per_common_locus=100,
        probes_per_rare_event=5000,
        median_length=0.9,
        length_spread=0.7,
        smallest_probe_share=0.3,
    ),
    "depth": Platform(
        signal_kind="depth",
        probe_width=1000,
        spacing=0,
        noise=0.14,
        tail_degrees=5,
        carry_over=0.3,
        sample_noise_spread=0.1,
        probe_noise_spread=0.2,
        missing=0.0,
        offset=0.12,
        factors=(0.18, 0.085, 0.057, 0.047),
        smooth_share=0.55,
        wave_probes=64,
        own_wave=0.05,
        probes_per_common_locus=1000,
        probes_per_rare_event=20_000,
        median_length=7,
    ),
}
