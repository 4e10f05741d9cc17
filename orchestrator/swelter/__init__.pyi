from swelter.results import Results as Results
from swelter.results import open_results as open_results
from swelter_flows import *  # noqa: F403
