# One image for the server and the clients. From the repository root:
#   docker build -f deploy/Dockerfile -t fedsiege:local .
#   docker build -f deploy/Dockerfile -t fedsiege:cuda --build-arg TORCH=cuda .

# Any image with Python 3.11 or later. If it already holds torch, that torch is used.
ARG BASE=python:3.12-slim

FROM ${BASE} AS requirements
# Only the list leaves this stage, so other edits to pyproject.toml keep the next one cached.
COPY pyproject.toml .
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb')); \
print(*project['project']['dependencies'], sep='\n')" > /requirements.txt

FROM ${BASE} AS dependencies
# cpu or cuda. A CPU client needs half the memory of a CUDA one.
ARG TORCH=cpu
ARG TORCH_CPU_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/fedsiege/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python -m venv --system-site-packages /opt/fedsiege \
 && case "$TORCH" in \
      cpu) pip install --index-url "$TORCH_CPU_INDEX" torch torchvision ;; \
      cuda) pip install torch torchvision ;; \
      *) echo "TORCH is '$TORCH': use cpu or cuda" >&2; exit 2 ;; \
    esac
COPY --from=requirements /requirements.txt /requirements.txt
RUN pip install -r /requirements.txt

FROM dependencies AS package
COPY . /source
RUN pip install --no-deps --prefix /package /source

FROM ${BASE}
COPY --from=dependencies /opt/fedsiege /opt/fedsiege
# The official images ship the standard library without bytecode, and a non-root user cannot
# save it: every client would compile it again at each start.
RUN python -c "import compileall, re, sysconfig; \
compileall.compile_dir(sysconfig.get_path('stdlib'), rx=re.compile('site-packages|/test/'), quiet=2)" \
 && mkdir -m 1777 /work /work/runs
COPY --from=package /package /opt/fedsiege
COPY deploy/as-owner /usr/local/bin/
# Any user id may run this image, so nothing depends on a home directory or a passwd entry.
ENV PATH=/opt/fedsiege/bin:$PATH HOME=/tmp USER=fedsiege PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /work
EXPOSE 50051
ENTRYPOINT ["fedsiege"]
CMD ["--help"]
