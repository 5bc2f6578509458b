"""The table of true CNVs that simulating and spiking share.

An event is one sample's CNV: `column` is the sample's place, `first` and `stop` are its probe rows, `cn` its
copy number and `ploidy` the copy number that was expected.
"""

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import Integers, expand_ranges, place_names


def values_in_block(events: pd.DataFrame, rows: slice, columns: slice) -> tuple[Integers, Integers, Integers]:
    """Each value of a block that lies in an event, as (event, row in the block, column in the block).

    The events must be sorted by column.
    """
    column = events["column"].to_numpy()
    low, high = np.searchsorted(column, [columns.start, columns.stop])
    first = np.maximum(events["first"].to_numpy()[low:high], rows.start)
    stop = np.minimum(events["stop"].to_numpy()[low:high], rows.stop)
    event, row = expand_ranges(first, stop)
    return low + event, row - rows.start, column[low + event] - columns.start


def truth_table(events: pd.DataFrame, probes: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """The events in the form of `calls.tsv`."""
    first, stop = events["first"].to_numpy(), events["stop"].to_numpy()
    truth = pd.DataFrame(
        {
            "sample": samples["sample"].to_numpy()[events["column"]],
            "chrom": probes["chrom"].to_numpy()[first],
            "start": probes["start"].to_numpy()[first],
            "end": probes["end"].to_numpy()[stop - 1],
            "type": np.where(events["cn"] < events["ploidy"], "loss", "gain"),
            "cn": events["cn"].to_numpy(),
            "probes": stop - first,
        }
    )
    return truth.assign(locus=place_names(truth).astype("string"))
