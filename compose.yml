# docker compose up                     the server, its workers and Redis
# docker compose up --scale worker=3    with three more worker processes, once the App is registered
# Settings, such as REMEND_MODEL and REMEND_MODEL_API_KEY, go in .env beside this file.
name: remend

x-remend: &remend
  build: .
  env_file:
    - path: .env
      required: false
  environment:
    REMEND_DATA_DIR: /data
    REMEND_REDIS_URL: redis://redis:6379/0
  volumes:
    - data:/data
  # bubblewrap makes a user namespace and mounts its own /proc, which Docker's defaults forbid.
  # It needs no capability and no root.
  security_opt:
    - seccomp=unconfined
    - apparmor=unconfined
    - systempaths=unconfined
    - no-new-privileges=true
  cap_drop:
    - ALL
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped

services:
  server:
    <<: *remend
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 30s
      timeout: 10s

  worker:
    <<: *remend
    command: [worker]
    scale: 0

  redis:
    image: redis:7-alpine
    # Redis is the record, not a cache: it writes each change to disk before it answers, and evicts nothing.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, dbsize]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  redis:
