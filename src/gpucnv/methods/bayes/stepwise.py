"""The parameters by which windows are cut, and their number of events is chosen."""

from dataclasses import dataclass

from gpucnv.errors import GpucnvError
from gpucnv.methods.bayes.model import EventModel
from gpucnv.methods.parameters import choice, parameter

# The exact sums take time in proportion to the square of this.
MOST_ROWS = 8191
MOST_EVENTS = 20


@dataclass(frozen=True, kw_only=True)
class Stepwise(EventModel):
    """The model with any number of events.

    Parameters
    ----------
    window
        In probes.
    overlap
        The probes that neighbouring windows share, at least.
    max_events
        The most events in one window.
    min_width
        The fewest probes in an event.
    max_width
        The most probes in an event. None allows a whole window.
    evidence
        exact sums over all placements. newton_raftery estimates from the draws, and likes spare events.
    event_cost
        The log Bayes factor that each event must add.
    least_shift
        An event nearer to zero than this, in log2, makes no call.
    """

    window: int = parameter(127, 16, MOST_ROWS, paper=1000)
    overlap: int = parameter(24, paper=0)
    max_events: int = parameter(5, 1, MOST_EVENTS)
    min_width: int = parameter(1, 1)
    max_width: int | None = parameter(None, 1)
    evidence: str = choice("exact", "exact", "newton_raftery", paper="newton_raftery")
    event_cost: float = parameter(2.0, paper=0.0)
    least_shift: float = parameter(0.15, paper=0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.overlap > self.window // 2:
            raise GpucnvError(
                f"bayes.overlap is {self.overlap}. Choose up to half the window, {self.window // 2}."
            )
        if self.min_width > (most := min(self.window, self.max_width or self.window)):
            raise GpucnvError(
                f"bayes.min_width is {self.min_width}, but no event is wider than {most}. Lower it."
            )

    @property
    def widths(self) -> tuple[int, int]:
        return self.min_width, self.max_width or MOST_ROWS
