package server

import (
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/server/metrics"
)

// maxRefusalsLogged is how many lines strangers can cause each minute. The metric counts them all.
const maxRefusalsLogged = 20

// refusals logs and counts the requests whose token nobody holds.
type refusals struct {
	log   zerolog.Logger
	meter *metrics.Meter
}

func newRefusals(log zerolog.Logger, meter *metrics.Meter) refusals {
	return refusals{log.Sample(&zerolog.BurstSampler{Burst: maxRefusalsLogged, Period: time.Minute}), meter}
}

// note is given the route's own name. It logs nothing that the caller wrote, since a token can be put anywhere by mistake.
func (r refusals) note(request *http.Request, route string) {
	r.meter.RefusedToken()
	r.log.Warn().Str("route", route).Str("from", request.RemoteAddr).Msg("refused a token that nobody holds")
}
