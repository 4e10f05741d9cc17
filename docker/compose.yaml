# swelter as a service. docs/operations.md says how to start it.
name: swelter

x-swelter: &swelter
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Workers must see the home and the data at the same paths as the scheduler.
x-files: &files
  - work:/work
  - ${STUDIES:?set STUDIES in docker/.env to the folder of your studies and data}:/studies:ro

# Passwords are in variables of their own, as URLs end up in logs.
x-passwords:
  - &database ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in docker/.env}
  - &mlflow ${MLFLOW_PASSWORD:?set MLFLOW_PASSWORD in docker/.env, to 12 characters or more}
  - &prefect swelter:${PREFECT_PASSWORD:?set PREFECT_PASSWORD in docker/.env}

x-patience: &patience
  interval: 10s
  start_period: 3m

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: swelter
      POSTGRES_PASSWORD: *database
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      # Over TCP, which is closed until the databases have been created.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=swelter]

  mlflow:
    <<: *swelter
    command:
      - mlflow
      - server
      - --app-name=basic-auth  # every user of the machine can reach its port
      - --host=0.0.0.0
      - --port=5001  # on a Mac, AirPlay holds 5000
      - --workers=1
      - --allowed-hosts=mlflow:5001,127.0.0.1:5001,localhost:5001
      - --backend-store-uri=postgresql+psycopg2://swelter@postgres:5432/mlflow
      - --artifacts-destination=/work/artifacts
    environment:
      PGPASSWORD: *database
      MLFLOW_AUTH_ADMIN_PASSWORD: *mlflow
      MLFLOW_AUTH_CONFIG_PATH: /settings/mlflow-auth.ini
      MLFLOW_FLASK_SERVER_SECRET_KEY: *mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes:
      - artifacts:/work
      - ./mlflow-auth.ini:/settings/mlflow-auth.ini:ro
    ports: ["127.0.0.1:5001:5001"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:5001/health")

  prefect:
    <<: *swelter
    command: [prefect, server, start, --host=0.0.0.0, --port=4200]
    environment:
      PGPASSWORD: *database
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://swelter@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: *prefect
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /work/pages  # its own folder belongs to root
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:4200/api/health")

  # Whoever reaches Dask can run code on its workers, so none of its ports is published.
  dask:
    <<: *swelter
    command:
      - dask
      - scheduler
      - --host=0.0.0.0
      - --port=8786
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    environment:
      DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: "[]"  # its pages would show its logs

  worker:
    <<: *swelter
    command:
      - dask
      - worker
      - tcp://dask:8786
      - --host=0.0.0.0
      - --nthreads=1
      - --memory-limit=0  # Dask's own would be the memory over the host's cores
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    volumes: *files
    depends_on: [dask]
    deploy:
      replicas: 2

  scheduler:
    <<: *swelter
    command: [swelter, schedule]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5001
      MLFLOW_TRACKING_USERNAME: swelter
      MLFLOW_TRACKING_PASSWORD: *mlflow
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *prefect
      SWELTER_CLUSTER: tcp://dask:8786
      SWELTER_HOME: /work/mlruns
    volumes: *files
    stop_grace_period: 20s
    depends_on:
      mlflow: {condition: service_healthy}
      prefect: {condition: service_healthy}
      worker: {condition: service_started}

volumes:
  artifacts:
  postgres:
  work:
