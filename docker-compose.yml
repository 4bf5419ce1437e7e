# Web server, workers, PostgreSQL and Redis. There is no default secret:
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env
#   docker compose up -d --build
#   docker compose logs web        # the one-time sign-in link
name: evalsite

x-evalsite: &evalsite
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  volumes:
    - data:/data
    - ${EVALSITE_PRICES:-/dev/null}:/etc/evalsite/prices.json:ro
  # A model server on the host is at http://host.docker.internal:PORT.
  extra_hosts:
    - host.docker.internal:host-gateway
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-shared-environment: &shared-environment
  EVALSITE_DATABASE_URL: postgres://evalsite:${POSTGRES_PASSWORD:?put a password of letters and digits in .env}@postgres/evalsite
  EVALSITE_REDIS_URL: redis://redis
  EVALSITE_PUBLIC_URL: ${EVALSITE_PUBLIC_URL:-http://localhost:8000}
  EVALSITE_PRICES: ${EVALSITE_PRICES:+/etc/evalsite/prices.json}
  EVALSITE_OPENAI_IS_LOCAL: ${EVALSITE_OPENAI_IS_LOCAL:-}
  OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}

services:
  web:
    <<: *evalsite
    command: [evalsite, serve, --host, 0.0.0.0, --port, "8000"]
    environment: *shared-environment
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  # Scale with `--scale worker=3`. Only the workers are given the providers' keys.
  worker:
    <<: *evalsite
    command: [evalsite, worker]
    environment:
      <<: *shared-environment
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
      ANTHROPIC_BASE_URL: ${ANTHROPIC_BASE_URL:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
      EVALSITE_MAX_CONCURRENCY: ${EVALSITE_MAX_CONCURRENCY:-}
      EVALSITE_CALL_TIMEOUT: ${EVALSITE_CALL_TIMEOUT:-}
    healthcheck:
      test: [CMD, evalsite, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 60s

  postgres:
    image: postgres:19
    restart: unless-stopped
    environment:
      POSTGRES_USER: evalsite
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password of letters and digits in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evalsite]
      interval: 5s
      start_period: 60s

  # It only wakes workers, so it keeps nothing on disk.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
