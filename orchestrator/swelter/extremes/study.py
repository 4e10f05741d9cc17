"""The study file of ``kind: extremes``."""

from collections.abc import Collection
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    field_validator,
    model_validator,
)

from swelter.climate.calendar import SEASON_NAMES, months_of_season
from swelter.climate.geometry import Area, Site
from swelter.climate.tails import Tail
from swelter.data.request import DataRequest, Request
from swelter.extension import Plugin
from swelter.extremes.covariates import SMOOTH_YEARS
from swelter.extremes.fit import RESAMPLES
from swelter.extremes.maxima import Season
from swelter.extremes.yearly_record import GLOBAL_MEAN, RESERVED
from swelter.options import OneOrMany, Options
from swelter.study.base import Study
from swelter.study.blocks import Name, Years, check_site_names


def _consecutive(months: tuple[int, ...]) -> tuple[int, ...]:
    if not months or sorted(months) != sorted(Season.of(months).months):
        raise ValueError(f"{list(months)} must name every month of a season once, as in [6, 7, 8]")
    return Season.of(months).months


def _place(block: Any) -> Site | Area:
    if isinstance(block, Site | Area):
        return block
    edges = isinstance(block, dict) and isinstance(block.get("lat"), list | tuple)
    return (Area if edges else Site).model_validate(block)


Months = Annotated[
    tuple[Annotated[int, Field(ge=1, le=12)], ...],
    OneOrMany,
    AfterValidator(_consecutive),
]
Degrees = Annotated[float, Field(gt=0, le=10)]
Worlds = Annotated[tuple[Degrees, ...], OneOrMany, Field(min_length=1, max_length=10)]
Place = Annotated[Site | Area, BeforeValidator(_place)]


class Target(Options):
    """The series, and which of its extremes is studied."""

    data: Name
    """Its source: daily values, or each year's extreme."""
    variable: str = "tasmax"
    """``tasmax``, ``tasmin`` for nights, ``tas``, or any other variable of the source."""
    days: int = Field(1, ge=1, le=365)
    """The extreme is that of the mean of so many days."""
    tail: Tail = "hot"
    """``hot`` or ``cold``."""
    months: Months | Literal["summer", "winter"] | None = None
    """The season, or each site's own ``summer`` or ``winter``. By default the whole year: from
    July to June where the extremes come around New Year."""
    model: bool | None = None
    """Whether this is a climate model, whose event is one as rare as the observed. By default,
    whether the source is ``cmip6``."""

    @field_validator("months", mode="before")
    @classmethod
    def _one_complaint(cls, months: Any) -> Any:
        if months is None or months in SEASON_NAMES:
            return months
        if isinstance(months, str):
            raise ValueError(f"'{months}' is no season. Write summer, winter or months: [6, 7, 8]")
        return TypeAdapter(Months).validate_python(months)

    @model_validator(mode="after")
    def _spell_fits_the_season(self) -> Self:
        if self.months:
            months = self.months
            if isinstance(months, str):
                months = months_of_season(months, southern=False)
            if self.days > (length := Season.of(months).days):
                raise ValueError(f"a season of {length} days holds no spell of {self.days} `days`")
        return self


class Warming(Options):
    """The global mean temperature, and the climates that are compared."""

    data: Name
    """Its source: yearly or monthly values."""
    variable: str = GLOBAL_MEAN
    """Its name there."""
    smooth: int = Field(SMOOTH_YEARS, ge=1, le=31)
    """The years in its centred running mean. 1 takes a series that is smoothed already."""
    change: Degrees | None = None
    """By how many degC the cooler climate lies below the event's year. By default, by that
    year's level above 1880-1899."""
    worlds: Worlds = (1.5, 2.0, 3.0)
    """The event is also placed in worlds so many degC above the cooler climate."""


class Covariate(Options):
    """A further series that the location follows, held at its value in the event's year."""

    data: Name
    """Its source: yearly, monthly, weekly or daily values."""
    variable: str | None = None
    """Its name there. By default the covariate's own."""
    months: Months | None = None
    """The months to average, in their last run that begins before the season ends. By default the
    target's ``months``, or else the three around its usual extreme."""
    detrend: bool = False
    """Take out the part that follows the global mean, so that this part counts as warming."""


class ExtremesStudy(Study):
    """How rare was this heat, and how much likelier did warming make it?"""  # noqa: D400

    kind: Literal["extremes"] = "extremes"
    """The kind of study."""
    sites: dict[Name, Place] | None = Field(None, min_length=1, max_length=1000)
    """The places: each a point, or a box ``{lat: [south, north], lon: [west, east]}`` of a grid.
    By default every site of the target's table; a lone series takes the study's name."""
    target: Target
    warming: Warming
    event: int | None = Field(None, ge=1700, le=2250)
    """The year whose extreme is the event. A season across New Year counts to the year it ends
    in. By default the latest year that shows its extreme."""
    covariates: dict[Name, Covariate] = Field(default_factory=dict, max_length=5)
    """Further covariates, such as ENSO, under names of your choice."""
    years: dict[Literal["fit"], Years] = Field(default_factory=dict)
    """``{fit: 1961-2020}`` fits only those. By default all, before and after the event."""
    resamples: int = Field(RESAMPLES, ge=200, le=20_000)
    """How often the years are drawn anew for the 95% intervals."""

    @field_validator("years", mode="before")
    @classmethod
    def _years_alone(cls, years: Any) -> Any:
        return years if isinstance(years, dict) else {"fit": years}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self.check_data_name("target", self.target.data)
        self.check_data_name("warming", self.warming.data)
        for name, covariate in self.covariates.items():
            self.check_data_name(f"covariates.{name}", covariate.data)
            if name in RESERVED:
                raise ValueError(f"covariates: the results have a column '{name}'. Rename it")
        if isinstance(self.target.months, str) and not self.sites:
            raise ValueError(
                f"target.months: without `sites`, it is not known when {self.target.months} is. "
                "Name the months, as in [6, 7, 8]"
            )
        check_site_names(self.sites or ())
        return self

    @property
    def is_model(self) -> bool:
        """Whether the target is a climate model's, whose years are not those that were observed."""
        by_default = self.data[self.target.data].name == "cmip6"
        return by_default if self.target.model is None else self.target.model

    @property
    def fitted_years(self) -> tuple[int, ...] | None:
        """The years to fit, if the study names them."""
        return self.years.get("fit")

    def season(self, site: str | None) -> Season | None:
        """Return a site's season, if the study names one."""
        months = self.target.months
        if isinstance(months, str):
            assert self.sites
            box = _box(self.sites[str(site)])
            months = months_of_season(months, southern=box.south + box.north < 0)
        return Season.of(months) if months else None

    def target_need(self, site: str | None) -> DataRequest:
        """Return the request for one site's series or, with no ``sites``, for every site's."""
        season = self.season(site)
        request = Request(
            variables=(self.target.variable,), daily=False, months=season.months if season else None
        )
        if fitted := self.fitted_years:
            years = {*fitted, self.event or fitted[-1]}
            request = request.replace(
                start=date(min(years) - 1, 1, 1), end=date(max(years), 12, 31)
            )
        if self.sites and site:
            place = self.sites[site]
            point = place if isinstance(place, Site) else None
            request = request.replace(area=_box(place), site=point, site_name=site)
        return DataRequest(self.target.data, request)

    def covariate_needs(self) -> dict[str, DataRequest]:
        """Return the request for the global mean, and then for each further covariate."""
        blocks: dict[str, Warming | Covariate] = {GLOBAL_MEAN: self.warming, **self.covariates}
        return {
            name: DataRequest(each.data, Request(variables=(each.variable or name,), daily=False))
            for name, each in blocks.items()
        }

    def needs(self) -> list[DataRequest]:
        """Return everything that the study reads."""
        targets = map(self.target_need, self.sites or [None])
        return list(dict.fromkeys([*targets, *self.covariate_needs().values()]))

    def sites_read(self, need: DataRequest, place: str) -> Collection[str] | None:
        """Return the model's own site for the target. A covariate is one series."""
        is_target = (need.data, *need.request.variables) == (self.target.data, self.target.variable)
        return [place] if is_target else None

    def plugins(self) -> list[Plugin]:
        """Return the sources that the study reads."""
        return [self.data[name] for name in dict.fromkeys(need.data for need in self.needs())]

    def places(self) -> Collection[str]:
        """Return the sites, if the study names them."""
        return tuple(self.sites or ())

    def at(self, site: str) -> Self:
        """Return the study of one site."""
        return self.model_copy(update={"sites": {site: self.sites[site]}}) if self.sites else self

    def for_model(self, place: str, name: str) -> Self | None:
        """Return the study of a site's model, if the site is still studied."""
        return self.at(place) if super().for_model(place, name) else None


def _box(place: Site | Area) -> Area:
    return place.box if isinstance(place, Site) else place
