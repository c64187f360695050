# The CLI, which serves the demo unless told otherwise. docs/running.md says how to run it.
# For a service of your own, change the package that is built and drop the CMD.
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/baton ./cmd/baton && mkdir /out/data /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/ /
USER 65532:65532
# This address is not loopback, so the start fails until authentication is configured.
ENV PATH=/ BATON_LISTEN=:8080 BATON_STORE=/data/store
VOLUME /data
EXPOSE 8080 8081
ENTRYPOINT ["baton"]
CMD ["demo"]
