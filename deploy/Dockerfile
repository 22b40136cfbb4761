# Build from the repository's root: docker build -f deploy/Dockerfile -t ranlsh .
# Any base with python3 (3.11 or newer), its venv module and a POSIX shell will do.
ARG BASE=python:3.11.13-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY hatch_build.py pyproject.toml requirements.lock README.md ./
COPY ranlsh ranlsh
COPY worker worker
# The wheel's build compiles the kernels, and needs the same Numba as the install for them to fit.
ENV PIP_CONSTRAINT=/src/requirements.lock PIP_BUILD_CONSTRAINT=/src/requirements.lock
RUN python3 -m venv /opt/ranlsh \
 && /opt/ranlsh/bin/pip install --no-cache-dir '.[avro,embed,msk,protobuf]' \
 && /opt/ranlsh/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/ranlsh /opt/ranlsh
RUN ln -s /opt/ranlsh/bin/ranlsh /usr/local/bin/ranlsh
COPY worker/ranlsh_worker/data /usr/share/ranlsh
# Only caches are kept here, of waiting records and of an embedder, so the volume may be lost.
RUN install -d -o 10001 -g 10001 /var/lib/ranlsh
VOLUME /var/lib/ranlsh
ENV RANLSH_METRICS_HOST=0.0.0.0 \
    RANLSH_METRICS_PORT=9464 \
    RANLSH_STATE_DIR=/var/lib/ranlsh \
    HF_HOME=/var/lib/ranlsh/huggingface
USER 10001:10001
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python3", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['RANLSH_METRICS_PORT'])); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["ranlsh"]
CMD ["run"]
