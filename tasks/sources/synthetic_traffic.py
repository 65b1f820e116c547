"""Made-up hourly road traffic, so that forecasting runs with no download. None of it is real.

Each site has two rush hours on working days and one midday hump at weekends. A slow random level
and counting noise multiply that, and speed falls as the flow nears the road's capacity.
"""

from pathlib import Path

import numpy as np
from pydantic import Field

from ...core.seeds import numpy_generator
from ..base import Samples
from ..registry import dataset
from ..series import Rows, Series, SeriesSource
from ._files import refuse_path


@dataset("synthetic_traffic")
class SyntheticTraffic(SeriesSource):
    """Generated hourly flow and speed at several sites. Needs no download."""

    scaling = "min_max"

    sites: int = Field(4, ge=1, le=1000, description="Sites to generate.")
    days: int = Field(60, ge=1, le=1000, description="Days of readings at each.")
    window: int = Field(24, ge=1, le=10**6, description="Hours that a forecast is made from.")
    held: int = Field(120, ge=0, description="Most samples of a site that the server holds.")

    def read(self, path: Path | None) -> Samples:
        return self.cut(self.series(path))

    def series(self, path: Path | None) -> Series:
        refuse_path(self.name, path)
        sites = {f"synthetic_{site}": self._generate(site) for site in range(self.sites)}
        return Series(("flow", "speed"), ("flow", "speed"), sites)

    def _generate(self, site: int) -> Rows:
        random = numpy_generator(0, self.name, site)
        day, hour = np.divmod(np.arange(24 * self.days), 24)

        def hump(centre: float, width: float) -> Rows:
            return np.exp(-0.5 * ((hour - centre) / width) ** 2)

        morning, evening = random.uniform(0.4, 0.7, size=2)
        shift = random.uniform(-1, 1)
        rush = morning * hump(8 + shift, 1.5) + evening * hump(17 + shift, 2)
        shape = 0.05 + np.where(day % 7 < 5, 0.3 * hump(13, 4) + rush, 0.55 * hump(14 + shift, 4))
        capacity, free_speed = random.uniform(800, 4000), random.uniform(60, 110)
        memory = 0.9 ** np.arange(48)
        level = np.convolve(random.normal(0, 0.03, len(hour) + 47), memory, mode="valid")
        flow = random.poisson(capacity * shape * np.exp(level))
        speed = free_speed / (1 + 0.8 * (flow / capacity) ** 3) + random.normal(0, 1, len(hour))
        return np.stack([flow, speed], axis=1)
