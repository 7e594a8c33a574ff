package metrics

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// processMeter tells of the process itself: its build, its configuration, and who knocks.
type processMeter struct {
	reloads                 *prometheus.CounterVec
	lastReload, needRestart prometheus.Gauge
	refusedTokens           prometheus.Counter
}

func newProcessMeter(with promauto.Factory) processMeter {
	version, commit := build()
	with.NewGauge(prometheus.GaugeOpts{Name: "semel_build_info", Help: "Always 1. The labels say which binary this is.",
		ConstLabels: prometheus.Labels{"version": version, "commit": commit, "go": runtime.Version()}}).Set(1)
	p := processMeter{
		reloads: with.NewCounterVec(prometheus.CounterOpts{Name: "semel_config_reloads_total", Help: "Reloads of the configuration."}, []string{"result"}),
		lastReload: with.NewGauge(prometheus.GaugeOpts{Name: "semel_config_last_reload_successful",
			Help: "Whether the last change of configuration was taken. It is 1 at the start."}),
		needRestart: with.NewGauge(prometheus.GaugeOpts{Name: "semel_config_keys_needing_restart",
			Help: "Keys that have changed, and that only a restart puts in force."}),
		refusedTokens: with.NewCounter(prometheus.CounterOpts{Name: "semel_refused_tokens_total", Help: "Requests and sign-ins with a token that nobody holds."}),
	}
	p.reloads.WithLabelValues("taken")
	p.reloads.WithLabelValues("refused")
	p.lastReload.Set(1)
	return p
}

// build gives what the Go toolchain has stamped on the binary.
func build() (version, commit string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value
			}
		}
	}
	return cmp.Or(version, "(devel)"), cmp.Or(commit, "unknown")
}

// Reloaded counts a reload, and sets how many keys wait for a restart.
func (p processMeter) Reloaded(taken bool, needRestart int) {
	result := "refused"
	if taken {
		result = "taken"
	}
	p.lastReload.Set(oneIf(taken))
	p.needRestart.Set(float64(needRestart))
	p.reloads.WithLabelValues(result).Inc()
}

// RefusedToken counts a token that nobody holds.
func (p processMeter) RefusedToken() { p.refusedTokens.Inc() }
