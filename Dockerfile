FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# `semel version` shows this. Give it as --build-arg COMMIT=$(git rev-parse HEAD).
ARG COMMIT
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X github.com/semelhq/semel/internal/version.givenCommit=$COMMIT" -o /semel ./cmd/semel

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /semel /usr/local/bin/semel
EXPOSE 8470
ENTRYPOINT ["semel"]
CMD ["serve", "--config", "/etc/semel/semel.yaml"]
