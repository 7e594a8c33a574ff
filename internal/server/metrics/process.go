package metrics

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/semelhq/semel/internal/version"
)

// processMeter tells of the process itself: its build, its configuration, and the tokens that it refuses.
type processMeter struct {
	reloads                    *prometheus.CounterVec
	changeRefused, needRestart prometheus.Gauge
	refusedTokens              prometheus.Counter
}

func newProcessMeter(with promauto.Factory) processMeter {
	with.NewGauge(prometheus.GaugeOpts{Name: "semel_build_info", Help: "Always 1. The labels say which binary this is.",
		ConstLabels: prometheus.Labels{"version": version.Number, "commit": version.Commit(), "go": runtime.Version()}}).Set(1)
	p := processMeter{
		reloads: with.NewCounterVec(prometheus.CounterOpts{Name: "semel_config_reloads_total", Help: "Reloads of the configuration."}, []string{"result"}),
		changeRefused: with.NewGauge(prometheus.GaugeOpts{Name: "semel_config_change_refused",
			Help: "Whether a change of the configuration, or of a file that it names, was refused and has not been mended."}),
		needRestart: with.NewGauge(prometheus.GaugeOpts{Name: "semel_config_keys_needing_restart",
			Help: "Keys that have changed, and that only a restart puts in force."}),
		refusedTokens: with.NewCounter(prometheus.CounterOpts{Name: "semel_refused_tokens_total", Help: "Requests and sign-ins with a token that nobody holds."}),
	}
	p.reloads.WithLabelValues("taken")
	p.reloads.WithLabelValues("refused")
	return p
}

// Reloaded counts a reload.
func (p processMeter) Reloaded(taken bool) {
	result := "refused"
	if taken {
		result = "taken"
	}
	p.reloads.WithLabelValues(result).Inc()
}

// Configured says how the configuration in force differs from its files.
func (p processMeter) Configured(changeRefused bool, needRestart int) {
	p.changeRefused.Set(oneIf(changeRefused))
	p.needRestart.Set(float64(needRestart))
}

// RefusedToken counts a token that nobody holds.
func (p processMeter) RefusedToken() { p.refusedTokens.Inc() }
