FROM python:3.14-slim-trixie AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python -m venv /opt/aftercast
ENV PATH=/opt/aftercast/bin:$PATH
WORKDIR /source

# pip alone would take torch's CUDA build, which is several gigabytes larger.
COPY requirements.lock ./
RUN pip install light-the-torch==0.8.1 \
    && ltt install --cpuonly --no-deps "$(grep '^torch==' requirements.lock)" \
    && pip uninstall --yes light-the-torch

COPY pyproject.toml README.md LICENSE ./
COPY aftercast aftercast
COPY app app
COPY migrations migrations
COPY workers workers
# For example "[studies]".
ARG EXTRAS=""
RUN pip install --constraint requirements.lock ".${EXTRAS}"


FROM python:3.14-slim-trixie
RUN useradd --uid 10001 --create-home aftercast \
    && install --directory --owner aftercast --mode 700 /data /cache
COPY --from=build /opt/aftercast /opt/aftercast
ENV PATH=/opt/aftercast/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    AFTERCAST_DATA_DIR=/data \
    AFTERCAST_CACHE_DIR=/cache \
    HF_HOME=/cache/huggingface \
    NUMBA_CACHE_DIR=/cache/numba
USER 10001
WORKDIR /data
VOLUME ["/data", "/cache"]
EXPOSE 8000
# The first start downloads the backbone.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import httpx, os; httpx.get(f\"http://127.0.0.1:{os.getenv('AFTERCAST_PORT', 8000)}/readyz\", trust_env=False).raise_for_status()"]
ENTRYPOINT ["aftercast"]
CMD ["serve", "--host", "0.0.0.0"]
