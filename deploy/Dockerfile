# Build from the repository's root: docker build -f deploy/Dockerfile -t lithotrace .
FROM node:22-trixie-slim AS wheel
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
RUN python3 -m venv /builder
COPY . /source
RUN /builder/bin/pip wheel --no-deps --wheel-dir /wheel /source

FROM python:3.11-slim-trixie
# `backup` and `restore` need a client as new as the server.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client-17 && rm -rf /var/lib/apt/lists/*
COPY constraints.txt /tmp/constraints.txt
COPY --from=wheel /wheel /tmp/wheel
RUN pip install --no-cache-dir --constraint /tmp/constraints.txt /tmp/wheel/*.whl
RUN useradd --create-home --uid 1000 lithotrace && install -d -o lithotrace -m 700 /data
USER lithotrace
ENV LITHOTRACE_HOME=/data HF_HOME=/data/hub LITHOTRACE_CACHE=/data/converted NUMBA_CACHE_DIR=/data/compiled
EXPOSE 8000
CMD ["lithotrace", "up", "--host", "0.0.0.0", "--no-workers"]
