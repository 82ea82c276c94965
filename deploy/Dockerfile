# From the root of the checkout: docker build --file deploy/Dockerfile --tag isotach .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN go build -tags disable_grpc_modules -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /opt/isotach/bin/isotach ./cmd/isotach \
    && scripts/collect-licences.sh /opt/isotach/licences

# Ingest loads ecCodes and netCDF-C from the wheels in the .venv beside its bin folder.
FROM python:3.12-slim-bookworm
COPY scripts/requirements/run.txt /opt/isotach/constraints.txt
RUN python -m venv /opt/isotach/.venv \
    && /opt/isotach/.venv/bin/pip install --no-cache-dir --constraint /opt/isotach/constraints.txt eccodeslib netCDF4 \
    && install --directory --owner 10001 --group 10001 /var/lib/isotach
COPY --from=build /opt/isotach /opt/isotach
ENV PATH=/opt/isotach/bin:$PATH
USER 10001:10001
EXPOSE 8815 8080
ENTRYPOINT ["isotach"]
# This refuses to start until ISOTACH_TOKENS or ISOTACH_PUBLIC_READ says who may come.
CMD ["serve", "--store=/var/lib/isotach", "--flight=:8815", "--http=:8080"]
