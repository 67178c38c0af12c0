# Any image with Python 3.11 or later, its venv module and glibc.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm
ARG TRITON_IMAGE=nvcr.io/nvidia/tritonserver:24.12-py3


FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# pip lives in an environment of its own, so the one that is shipped has no installer. rouge-score has no wheel.
COPY docker/requirements.txt ./
RUN python3 -m venv /opt/pip \
    && python3 -m venv --without-pip /opt/cxrgate \
    && /opt/pip/bin/pip --python /opt/cxrgate/bin/python install --no-deps -r requirements.txt \
        --only-binary :all: --no-binary rouge-score
COPY pyproject.toml README.md ./
COPY common common
COPY gateway gateway
COPY evaluator evaluator
RUN /opt/pip/bin/pip wheel --no-deps --wheel-dir /wheel . \
    && /opt/pip/bin/pip --python /opt/cxrgate/bin/python install --no-deps /wheel/cxrgate-*.whl \
    && /opt/pip/bin/pip --python /opt/cxrgate/bin/python check


# NVIDIA's Triton with the models of triton_models/: --target triton
FROM ${TRITON_IMAGE} AS triton
COPY docker/triton-requirements.txt /opt/cxrgate/
# A folder of their own, ahead of the packages that NVIDIA installed, none of which is removed.
RUN python3 -m pip install --no-cache-dir --no-deps --target /opt/cxrgate/python -r /opt/cxrgate/triton-requirements.txt \
    && useradd --no-log-init --uid 10001 --user-group --home-dir /tmp cxrgate
COPY triton_models /opt/cxrgate/triton_models
ENV PYTHONPATH=/opt/cxrgate/python HOME=/tmp
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000 8001 8002
CMD ["tritonserver", "--model-repository=/opt/cxrgate/triton_models", "--model-control-mode=explicit", \
     "--load-model=baseline", "--load-model=lung_baseline"]


# The gateway and the evaluator. It comes last, so it is the default target.
FROM ${BASE_IMAGE} AS cxrgate
LABEL org.opencontainers.image.title="cxrgate" \
      org.opencontainers.image.description="Find out whether a deployed chest X-ray model is fit to use."
RUN useradd --no-log-init --uid 10001 --user-group --home-dir /tmp cxrgate \
    && install --directory --owner 10001 --group 10001 /results
COPY --from=build /opt/cxrgate /opt/cxrgate
# With a read-only root, mount /tmp for caches and /results for output.
ENV PATH=/opt/cxrgate/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /results
EXPOSE 50051
ENTRYPOINT ["cxrgate"]
CMD ["--help"]
