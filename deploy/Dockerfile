# One image for the server and the clients. From the repository root:
#   docker build -f deploy/Dockerfile -t fedsiege:local .
#   docker build -f deploy/Dockerfile -t fedsiege:cuda --build-arg TORCH=cuda .

# Any image with Python 3.11 or later. If it already holds torch and torchvision, those are used.
ARG BASE=python:3.12-slim

FROM ${BASE} AS requirements
# Only the list leaves this stage, so other edits to pyproject.toml keep the next one cached.
COPY pyproject.toml .
# The package's extras to add, separated by spaces.
ARG EXTRAS
RUN python -c "import sys, tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
extras = (one for name in sys.argv[1:] for one in project['optional-dependencies'][name]); \
print(*project['dependencies'], *extras, sep='\n')" $EXTRAS > /requirements.txt

FROM ${BASE} AS wheels
# hdbscan publishes a Linux wheel for x86-64 alone. Any value here compiles it there too.
ARG COMPILE
COPY --from=requirements /requirements.txt /
RUN mkdir /wheels \
 && if [ -n "$COMPILE" ] || [ "$(uname -m)" != x86_64 ]; then \
      apt-get update -qq && apt-get install -qq --no-install-recommends gcc libc6-dev \
      && pip wheel --quiet --no-deps --no-binary hdbscan --wheel-dir /wheels \
        "$(grep ^hdbscan /requirements.txt)"; \
    fi

FROM ${BASE} AS dependencies
# For bsdtar, which opens the data sets that are published as RAR archives.
RUN apt-get update -qq && apt-get install -qq --no-install-recommends libarchive-tools \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt
# cpu, cuda, or one CUDA release such as cu126. uv knows where PyTorch keeps each build.
ARG TORCH=cpu
COPY --from=requirements /requirements.txt /tmp/build/
COPY --from=wheels /wheels /tmp/build/wheels
# A non-root user cannot save bytecode, so every client would compile it again at each start.
RUN cd /tmp/build && touch held.txt \
 && python -m venv --without-pip --system-site-packages /opt/fedsiege \
 && pip install --quiet --no-cache-dir --root-user-action ignore --target uv uv \
 && if python -c "import torch, torchvision" 2>/dev/null; then printf 'torch\ntorchvision\n' >held.txt; \
    elif [ "$TORCH" != cuda ]; then export UV_TORCH_BACKEND="$TORCH"; fi \
 && uv/bin/uv pip install --cache-dir cache --python /opt/fedsiege -r requirements.txt \
    --excludes held.txt $(find wheels -name '*.whl') \
 && python -c "import compileall, re, sysconfig; skipped = re.compile('/tests?/|/idlelib/'); \
compileall.compile_dir('/opt/fedsiege', rx=skipped, quiet=2, workers=0); \
skipped = re.compile(skipped.pattern + '|site-packages'); \
compileall.compile_dir(sysconfig.get_path('stdlib'), rx=skipped, quiet=2, workers=0)" \
 && rm -r /tmp/build \
 && mkdir -m 1777 /work /work/runs
WORKDIR /work

FROM ${BASE} AS backend
RUN pip install --quiet --no-cache-dir --root-user-action ignore hatchling \
 && python -m venv --without-pip --system-site-packages /opt/fedsiege

FROM backend AS package
COPY . /source
RUN /opt/fedsiege/bin/python -m pip install --quiet --no-index --no-deps --no-build-isolation \
    --root-user-action ignore /source \
 && cp /source/deploy/as-owner /opt/fedsiege/bin/

FROM dependencies
COPY --from=package /opt/fedsiege /opt/fedsiege
# Any user id may run this image, so nothing depends on a home directory or a passwd entry.
ENV PATH=/opt/fedsiege/bin:$PATH HOME=/tmp USER=fedsiege PYTHONUNBUFFERED=1
# GKE mounts the GPU's driver here, and does not tell the loader.
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/nvidia/lib64
USER 10001:10001
EXPOSE 50051
ENTRYPOINT ["fedsiege"]
CMD ["--help"]
