"""The tags that swelter puts on MLflow's runs and versions. They are stored, so never renamed."""

# What a run or a version is.
STUDY = "swelter.study"
KIND = "swelter.kind"
SITE = "swelter.site"
REGION = "swelter.region"
PLACES = {"site": SITE, "region": REGION}
VARIANT = "swelter.variant"
TEST_YEARS = "swelter.test_years"
FIRST_DAY = "swelter.first_day"
LAST_DAY = "swelter.last_day"
ROLE = "swelter.role"
"""Such as ``ensemble``, ``member`` or ``shap``; on the run with a study's report, ``study``."""
MODEL = "swelter.model"
"""The digest of an ensemble's folder, by which its members find it."""
MEMBERS = "swelter.members"
"""How many members an ensemble has."""
MEMBER = "swelter.member"
"""A member's number within its ensemble."""
TRIAL = "swelter.trial"
SKILL_WARNING = "swelter.flaw"
"""Why an ensemble has too little skill to be explained, if it has."""

# How they belong together.
RUN = "swelter.run"
"""On members, trials and versions: the run of their site or region."""
STUDY_RUN = "swelter.study_run"
"""On the run of a site or region: the run that holds the files of the whole study."""
WRITER = "swelter.writer"
"""On a run that has no parent: which home wrote it."""
HOME = "swelter.home"
"""Where that home was at the time."""
IMPORTED = "swelter.imported"
"""The name of the bundle that a version came in."""

# What shows that they are whole.
FINGERPRINT = "swelter.fingerprint"
"""A digest of a run's results, by which the same results are not registered twice."""
DIGEST = "swelter.digest"
"""The SHA-256 of a version that is one file, such as a member's SHAP values."""
SHARED = "swelter.shared"
"""The digests of the files of the whole study that a run holds, as JSON."""

# What became of a version.
DECISION = "swelter.decision"
"""What a retraining made of a challenger, and why, as JSON."""
REPLACED_BY = "swelter.replaced_by"
PINNED = "swelter.pinned"
"""Why a version must never be pruned."""

DESCRIPTION = "mlflow.note.content"
"""The Markdown that MLflow's pages show for a run or an experiment."""
