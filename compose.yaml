# docker compose up --build --wait --scale worker=2
# docker compose exec api cat /data/admin.key
name: memfold

x-memfold: &memfold
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, storage]
  extra_hosts: ["host.docker.internal:host-gateway"] # for a language model that runs on the host
  # Every setting in `.env` reaches the containers, but for the three that follow.
  env_file:
    - { path: .env, required: false }
  environment:
    MEMFOLD_DATABASE_URL: postgresql://memfold@postgres:5432/memfold
    MEMFOLD_REDIS_URL: redis://:${REDIS_PASSWORD:-memfold}@redis:6379/0
    MEMFOLD_DATA_DIR: /data
    PGPASSWORD: ${POSTGRES_PASSWORD:-memfold}
  volumes:
    - data:/data
    - models:/models
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  api:
    <<: *memfold
    command: [memfold, api, --host, 0.0.0.0, --port, "8420"]
    ports: ["127.0.0.1:${MEMFOLD_PORT:-8420}:8420"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/readyz', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 2m

  worker:
    <<: *memfold
    command: [memfold, worker]

  postgres:
    image: pgvector/pgvector:0.8.6-pg18
    restart: unless-stopped
    user: postgres
    networks: [storage]
    shm_size: 256mb
    environment:
      POSTGRES_USER: memfold
      POSTGRES_DB: memfold
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-memfold}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --builtin-locale=C.UTF-8
    command:
      - postgres
      - --max_connections=200
      - --jit=off
      - --default_toast_compression=lz4
      # Keep users' text out of the log.
      - --log_min_messages=log
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, memfold]
      interval: 2s
      retries: 60

  redis:
    image: redis:8
    restart: unless-stopped
    user: redis
    networks: [storage]
    command: [redis-server, --save, "", --appendonly, "no", --requirepass, "${REDIS_PASSWORD:-memfold}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-memfold}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 30

networks:
  storage:
    internal: true

volumes:
  data:
  models:
  postgres:
