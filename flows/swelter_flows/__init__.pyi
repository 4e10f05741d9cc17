from .fetching import fetch as fetch
from .job import IncompleteError as IncompleteError
from .job import Outcome as Outcome
from .models import load_model as load_model
from .retraining import retrain as retrain
from .running import check as check
from .running import demo as demo
from .running import run as run
