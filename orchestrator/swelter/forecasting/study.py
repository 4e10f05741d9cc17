"""The study file of ``kind: forecast``. Defaults are the paper's."""

from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from swelter.climate.outlines import OutlineFile
from swelter.data.request import DataRequest, Request
from swelter.extension import Forecaster, Plugin
from swelter.forecasting.regions import (
    BUILT_IN,
    PREDICTOR_REGIONS,
    US_REGIONS,
    AnyRegion,
    Regions,
    box_around,
    box_of,
)
from swelter.options import Options, one_or_many
from swelter.study.base import Study, Tuning
from swelter.study.blocks import ForecasterSlot, Name, Years
from swelter.util.years import format_years

BLEND = "blend"
CLIMATOLOGY = "climatology"
ALWAYS_RUN = (CLIMATOLOGY, "persistence")
MIN_TRAINING_YEARS = 6

Many = BeforeValidator(one_or_many)
Distinct = AfterValidator(lambda values: tuple(dict.fromkeys(values)))
Ascending = AfterValidator(lambda values: tuple(sorted(set(values))))


def _variable(name: str) -> str:
    # It begins the names of predictors, which result tables join with semicolons.
    if not name[:1].isalnum() or ";" in name:
        raise ValueError(
            f"{name!r} cannot name predictors. Give it a name that starts with a letter and has "
            "no ';' under the source's `variables`"
        )
    return name


Variable = Annotated[str, AfterValidator(_variable)]


class Periods(Options):
    """The years of each step, one period after another."""

    train: Years = Field("1980-2016", validate_default=True)
    """Fit the trend, the climatology and the EOFs, and tune the forecasters."""
    validation: Years = Field("2017-2020", validate_default=True)
    """Select the predictors."""
    test: Years = Field("2021-2024", validate_default=True)
    """Scored once, at the end."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for (early, first), (late, second) in pairwise(self):
            if first[-1] >= second[0]:
                raise ValueError(
                    f"{early} ({format_years(first)}) must end before {late} "
                    f"({format_years(second)}) begins, or forecasts would learn from their future"
                )
        if len(self.train) < MIN_TRAINING_YEARS:
            raise ValueError(f"train: {len(self.train)} years. Give at least {MIN_TRAINING_YEARS}")
        return self


class Response(Options):
    """The temperature that is forecast."""

    data: Name
    """The source of daily temperature."""
    variable: Literal["tas", "tasmax", "tasmin", "ts"] = "tas"
    """Which temperature."""
    regions: Regions | None = None
    """By default every site of a table, or the five US regions of gridded data."""
    harmonics: Annotated[tuple[Annotated[float, Field(ge=0.1)], ...], Many, Distinct] = Field(
        (1, 0.5, 0.25), min_length=1, max_length=20
    )
    """Periods in years, removed with the linear trend. The authors' code adds 2, 5 and 10."""


class Predictors(Options):
    """Variables of one source, each reduced to a few weekly series in each region."""

    data: Name
    """The source."""
    variables: Annotated[tuple[Variable, ...], Many, Distinct] = Field(
        ("ts", "psl", "g850", "g500", "g200", "t850", "t500", "t200"), min_length=1
    )
    """Names in the vocabulary, or the source's own."""
    regions: Regions | None = None
    """By default every site of a table, or the nine predictor regions of gridded data."""
    components: int = Field(20, ge=0, le=200)
    """Principal components, beside each region's mean."""
    resolution: float | None = Field(None, gt=0, le=30)
    """Regrid to this spacing in degrees first, which makes registered models smaller."""


class Selection(Options):
    """How predictors are grouped and chosen."""

    cut: float = Field(0.6, ge=0, le=1)
    """Predictors join a group while their average ``1 - |r|`` is at most this."""
    tolerance: float = Field(0.01, ge=0, le=1)
    """Keep the fewest groups whose validation RMSE is within this share of the best."""


class Intervals(Options):
    """The conformal intervals."""

    level: float = Field(0.9, ge=0.5, le=0.99)
    """The share of weeks that should fall inside."""


class Outside(Options):
    """Someone else's forecasts, to be scored on the same weeks."""

    path: Path
    """A CSV file with the columns ``region, lead, valid, temperature``."""
    units: Literal["K", "degC"]
    """Of ``temperature``, the forecast weekly mean."""
    day_first: bool | None = None
    """Whether 01/02/2000 is 1 February. Needed only if no date in the table settles it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only if all numbers are like 1,234."""
    missing: Annotated[tuple[str, ...], Many] = ()
    """Further marks of a missing forecast, beside blanks, NA, -999 and their like."""


def _on_a_map(region: AnyRegion) -> bool:
    """Say whether a region is an area. A name that is not built in can only be a table's site."""
    return not isinstance(region, str) or region in BUILT_IN


class Series(Options):
    """One variable of one source, and how it becomes weekly series."""

    data: str
    variable: str
    regions: Regions | None
    default_regions: tuple[str, ...]
    """For gridded data, when no regions are named."""
    components: int = 0
    resolution: float | None = None

    @property
    def most_predictors(self) -> int:
        """How many series it gives on a grid. A site has no components, and gives one."""
        regions = self.regions.values() if self.regions else self.default_regions
        return sum(1 + self.components * _on_a_map(each) for each in regions)

    @property
    def outline_files(self) -> dict[str, OutlineFile]:
        """The regions that are read from files."""
        return {
            n: each for n, each in (self.regions or {}).items() if isinstance(each, OutlineFile)
        }

    def without_files(self) -> Self:
        """Return it with a box for each outline file: a fitted model knows its own cells."""
        boxes = {name: box_of(each) for name, each in self.outline_files.items()}
        return self.model_copy(update={"regions": self.regions and self.regions | boxes})

    def need(self, start: date | None, end: date | None) -> DataRequest:
        """Return the request for some days."""
        regions = self.regions or {name: name for name in self.default_regions}
        area = box_around(regions) if all(map(_on_a_map, regions.values())) else None
        request = Request(
            variables=(self.variable,), area=area, start=start, end=end, resolution=self.resolution
        )
        return DataRequest(self.data, request)


class ForecastStudy(Study):
    """How warm will these regions be in the coming weeks?"""  # noqa: D400 - the study's question

    kind: Literal["forecast"] = "forecast"
    """The kind of study."""
    tuning: Tuning = Tuning()
    years: Periods = Periods()
    leads: Annotated[tuple[Annotated[int, Field(ge=1, le=8)], ...], Many, Ascending] = Field(
        (1, 2, 3, 4), min_length=1
    )
    """Weeks ahead. Lead 1 is the week that begins on the day of issue."""
    response: Response
    predictors: Annotated[tuple[Predictors, ...], Many] = ()
    """Beside the regions' own latest residuals, which are always predictors."""
    forecasters: tuple[ForecasterSlot, ...] = Field(
        ("eesn", "random-forest", "ridge", "damped-persistence"),
        validate_default=True,
    )
    """``climatology`` and ``persistence`` always run, and a ``blend`` is made of them all."""
    selection: Selection = Selection()
    extreme_weight: float = Field(1, ge=1, le=100)
    """In fitting, tuning, selecting and blending, an extreme week counts this many times."""
    intervals: Intervals = Intervals()
    outside: dict[Name, Outside] = {}  # noqa: RUF012 - pydantic copies it
    """Tables of other forecasts, by the name that the results give them."""

    # The periods follow one another, and the final fit includes the validation years.
    after_testing: ClassVar[str] = "validation"

    @field_validator("forecasters", mode="before")
    @classmethod
    def _with_baselines(cls, value: Any) -> Any:
        blocks = list(one_or_many(value))
        names = [b.get("use") if isinstance(b, dict) else getattr(b, "name", b) for b in blocks]
        return [*blocks, *(name for name in ALWAYS_RUN if name not in names)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.check_data_name("response", self.response.data)
        for number, block in enumerate(self.predictors):
            self.check_data_name(f"predictors.{number}", block.data)
        names = [BLEND, *(forecaster.name for forecaster in self.forecasters), *self.outside]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(
                    f"two forecasts would be called '{name}'. List a forecaster once (compare "
                    "its settings with `variants`), and give `outside` tables other names"
                )
        return self

    @property
    def learners(self) -> list[Forecaster]:
        """The forecasters that are given selected predictors."""
        return [each for each in self.forecasters if not each.baseline]

    def series(self) -> list[Series]:
        """Return the response, then each predictor variable."""
        response = Series(
            data=self.response.data,
            variable=self.response.variable,
            regions=self.response.regions,
            default_regions=US_REGIONS,
        )
        return [response] + [
            Series(
                data=block.data,
                variable=variable,
                regions=block.regions,
                default_regions=PREDICTOR_REGIONS,
                components=block.components,
                resolution=block.resolution,
            )
            for block in self.predictors
            for variable in block.variables
        ]

    def for_model(self, place: str, name: str) -> Self | None:
        """Return this study, if it still has a registered model's region and forecaster."""
        forecasters = (BLEND, *(each.name for each in self.forecasters))
        asked = place in (self.response.regions or [place])
        return self if asked and name.rpartition(".")[2] in forecasters else None

    def periods(self) -> dict[str, tuple[int, ...]]:
        """Return the years by their use."""
        return dict(self.years)

    def own_files(self) -> dict[str, Path]:
        """Return the outlines and the outside forecasts, by the setting that names them."""
        blocks: dict[str, Response | Predictors] = {"response": self.response}
        blocks |= {f"predictors.{number}": each for number, each in enumerate(self.predictors)}
        return {
            f"{place}.regions.{name}": region.path
            for place, block in blocks.items()
            for name, region in (block.regions or {}).items()
            if isinstance(region, OutlineFile)
        } | {f"outside.{name}": each.path for name, each in self.outside.items()}

    def need(self, series: Series) -> DataRequest:
        """Return the request for a variable in all the study's years."""
        return series.need(date(self.years.train[0], 1, 1), date(self.years.test[-1], 12, 31))

    def needs(self) -> list[DataRequest]:
        """Return everything that the study reads."""
        return list(dict.fromkeys(map(self.need, self.series())))

    def plugins(self) -> list[Plugin]:
        """Return every plugin that the study uses."""
        sources = [self.data[name] for name in dict.fromkeys(each.data for each in self.series())]
        return [*sources, *self.forecasters]
