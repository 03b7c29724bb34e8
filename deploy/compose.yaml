# Put LITHOTRACE_HOST and POSTGRES_PASSWORD in deploy/.env. See docs/deployment.md.
name: lithotrace

x-lithotrace: &lithotrace
  image: lithotrace
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  volumes: [data:/data]
  environment:
    DATABASE_URL: postgresql://lithotrace:${POSTGRES_PASSWORD:?letters and digits only}@postgres/lithotrace
    CELERY_BROKER_URL: redis://redis
    LITHOTRACE_HOSTS: ${LITHOTRACE_HOST:?the name that colleagues type}
    LITHOTRACE_TLS: proxy
  env_file: [{ path: lithotrace.env, required: false }]

x-worker: &worker
  <<: *lithotrace
  depends_on:
    web: { condition: service_healthy }

x-gpu: &gpu
  profiles: [gpu]
  deploy:
    resources:
      reservations:
        devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["443:443"]
    environment: [LITHOTRACE_HOST]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]

  web:
    <<: *lithotrace
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://localhost:8000/health/live/')"]
      interval: 10s
      start_period: 60s

  interactive:
    <<: *worker
    command: python -m workers interactive
  media:
    <<: *worker
    command: python -m workers media
    profiles: [cpu]
  train:
    <<: *worker
    command: python -m workers train
    profiles: [cpu]
  media-gpu:
    <<: [*worker, *gpu]
    command: python -m workers media
  train-gpu:
    <<: [*worker, *gpu]
    command: python -m workers train

  postgres:
    image: postgres:17
    restart: unless-stopped
    # Parallel queries need more than Docker's 64 MB.
    shm_size: 1g
    command: postgres -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: lithotrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, lithotrace]
      interval: 5s

  # Messages only wake workers, so Redis keeps nothing.
  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --save, ""]

volumes:
  certificates:
  data:
  database:
