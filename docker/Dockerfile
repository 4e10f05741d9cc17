# From the top of the checkout: docker build -f docker/Dockerfile -t swelter .
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 \
    PIP_ROOT_USER_ACTION=ignore \
    DO_NOT_TRACK=true \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false

RUN --mount=target=/source \
    pip install --constraint /source/constraints.txt "/source[cluster,download,grib,postgres]" "mlflow[auth]"

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 swelter && install -d -o swelter -g swelter /work
USER 1000
WORKDIR /work

CMD ["swelter", "--help"]
