FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
RUN python -m venv /opt/venv
WORKDIR /src

# PyTorch's default build for Linux carries gigabytes of CUDA. Its dependencies come with the rest, below.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt ./
RUN pip install --no-deps --index-url "$TORCH_INDEX" -c constraints.txt torch

# Dependencies have a layer of their own, so that a change of source does not install them again.
COPY pyproject.toml ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /tmp/requirements.txt \
    && pip install -c constraints.txt -r /tmp/requirements.txt

COPY . .
RUN pip install --no-deps .

FROM python:3.11-slim-bookworm
# A new named volume takes its owner and mode from the folder it is mounted on.
RUN groupadd --gid 10001 memfold && useradd --uid 10001 --gid 10001 --create-home memfold \
    && install -d -o memfold -g memfold -m 0700 /data /models
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 MEMFOLD_DATA_DIR=/data HF_HOME=/models
USER 10001:10001
WORKDIR /home/memfold
EXPOSE 8420
CMD ["memfold", "api", "--host", "0.0.0.0", "--port", "8420"]
