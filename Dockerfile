# Toolchains are fetched into /data as repositories need them.
FROM python:3.12-slim-trixie AS build
WORKDIR /src
COPY requirements.txt ./
RUN python -m venv /opt/remend \
    && /opt/remend/bin/pip install --no-cache-dir --no-deps --require-hashes --requirement requirements.txt
COPY . ./
RUN /opt/remend/bin/pip install --no-cache-dir --no-deps .

FROM python:3.12-slim-trixie
# A compiler is here for the dependencies of the repositories under repair.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends build-essential bubblewrap ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/remend/ /opt/remend/

# Remend's own environment stays off PATH, so that the sandbox does not take it for a toolchain.
RUN ln -s /opt/remend/bin/remend /usr/local/bin/remend \
    && useradd --uid 1000 --create-home remend \
    && install -d -o remend -g remend -m 700 /data
USER 1000
WORKDIR /home/remend
ENV REMEND_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["tini", "--", "remend"]
CMD ["serve", "--host", "0.0.0.0"]
