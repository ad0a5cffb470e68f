FROM python:3.11-slim-bookworm

# cpu or cuda
ARG DEVICE=cpu
# Which of PyTorch's CUDA builds the cuda image gets.
ARG CUDA=cu130
# cluster, or cluster,ray
ARG EXTRAS=cluster

ENV PATH=/opt/kpserve/venv/bin:$PATH \
    HF_HOME=/opt/kpserve/hub \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1

# Dependencies come before the source, so that a change of code keeps this layer. pyproject.toml has the pins.
RUN --mount=type=bind,source=pyproject.toml,target=/src/pyproject.toml \
    case "$DEVICE" in cpu) build=cpu ;; cuda) build=$CUDA ;; *) echo "DEVICE is cpu or cuda." >&2; exit 1 ;; esac \
    && python -m venv /opt/kpserve/venv \
    && python -c 'import sys, tomllib; p = tomllib.load(open("/src/pyproject.toml", "rb"))["project"]; \
print(*p["dependencies"], *(pin for e in sys.argv[1].split(",") for pin in p["optional-dependencies"][e]), sep="\n")' \
    "$EXTRAS" >/opt/kpserve/requirements.txt \
    && grep '^torch==' /opt/kpserve/requirements.txt >/opt/kpserve/torch.txt \
    && pip install --index-url "https://download.pytorch.org/whl/$build" --requirement /opt/kpserve/torch.txt \
    && pip install --requirement /opt/kpserve/requirements.txt

RUN --mount=type=bind,target=/src,rw \
    pip install "/src[$EXTRAS]" \
    && KPSERVE_DEVICE=cpu KPSERVE_CACHE=/opt/kpserve/exports kpserve prepare \
    && rm -f /opt/kpserve/exports/*.lock \
    && chmod -R a+rX /opt/kpserve/hub /opt/kpserve/exports \
    && install -m 755 /src/docker/entrypoint /opt/kpserve/entrypoint

RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp kpserve \
    && install -d -o kpserve -g kpserve /data

# Some clusters mount the GPU's driver under /usr/local/nvidia. Torch's just-in-time kernels need a C compiler.
ENV KPSERVE_DEVICE=$DEVICE \
    KPSERVE_HOST=0.0.0.0 \
    KPSERVE_STORE=/data/store \
    KPSERVE_CACHE=/tmp/cache \
    HF_HUB_OFFLINE=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    TORCH_DISABLE_NATIVE_JIT=1

USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=15m CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["/opt/kpserve/entrypoint"]
CMD ["serve"]
