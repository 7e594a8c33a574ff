package server

import (
	"context"
	"os"
	"reflect"
	"time"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/server/notify"
)

const (
	// pollEvery is the gap between two readings of the files that the configuration names.
	pollEvery = 250 * time.Millisecond
	// registerWithin is how long a reload waits for the database. The tools are registered each minute in any case.
	registerWithin = 5 * time.Second
)

// keepReloading reloads the configuration on each signal, and when a file that it names has changed, until ctx ends.
func (s *server) keepReloading(ctx context.Context, signals <-chan os.Signal) {
	var watch config.Watch
	// A refusal stands until what caused it is mended. A rotation says nothing of an edit that was refused.
	var editRefused, filesRefused bool
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			next, err := s.config().Reload()
			editRefused = !s.reload(ctx, "a signal", next, err)
		case <-poll.C:
			switch changed, isNews := watch.Poll(s.config()); {
			case len(changed) == 0:
				filesRefused = false
			case isNews:
				next, err := s.config().Rotate(changed)
				filesRefused = !s.reload(ctx, "a changed file", next, err)
			}
		}
		s.meter.Configured(editRefused || filesRefused, len(s.config().NeedRestart))
	}
}

// reload puts a configuration in force, if there is one, and reports a fault, if there is one. A rotation can have both.
func (s *server) reload(ctx context.Context, cause string, next *config.Config, fault error) (taken bool) {
	if next != nil {
		if err := s.putInForce(ctx, cause, next); err != nil {
			next.Close()
			fault = next.Secrets.ScrubError(err)
		}
	}
	if fault != nil {
		s.log.Error().Str("cause", cause).Err(s.config().Secrets.ScrubError(fault)).Msg("a change of configuration was refused, and the earlier settings stay in force")
	}
	s.meter.Reloaded(fault == nil)
	return fault == nil
}

// putInForce changes nothing if it fails.
func (s *server) putInForce(ctx context.Context, cause string, next *config.Config) error {
	if next.Unfit != nil {
		return next.Unfit
	}
	nextCatalog := catalogOf(next, s.options.Callers)
	if err := nextCatalog.Check(); err != nil {
		return err
	}
	receivers, err := notify.Receivers(next)
	if err != nil {
		return err
	}
	nextGeneration, err := s.newGeneration(next)
	if err != nil {
		return err
	}

	// The doors come before the catalog, so that a declaration which is kept under the new catalog was compiled by the new file.
	earlier := s.current.Swap(nextGeneration)
	s.meter.AddTools(meteredTools(nextCatalog))
	if next.PublicURL != earlier.config.PublicURL || !reflect.DeepEqual(next.Notify, earlier.config.Notify) {
		s.engine.SetReceivers(receivers)
	}
	s.stopFollowing()
	registering, cancel := context.WithTimeout(ctx, registerWithin)
	defer cancel()
	registerErr := s.engine.Swap(registering, nextCatalog)
	s.stopFollowing, _ = followServers(ctx, next, s.log)
	s.retire(earlier)

	changes := next.ChangesSince(earlier.config)
	s.queueForAudit(cause, next, changes)
	s.reportReload(cause, earlier.config, next, changes)
	if registerErr != nil {
		s.log.Warn().Err(next.Secrets.ScrubError(registerErr)).Msg("the tools are in force here, and will be registered within a minute of the database's return")
	}
	return nil
}

// retire closes a generation's children and pools once its last call has ended.
func (s *server) retire(earlier *generation) {
	callsEnded := s.engine.CallsEnded()
	s.retiring.Go(func() {
		select {
		case <-callsEnded:
		case <-s.stopping:
		}
		earlier.close()
	})
}

func (s *server) reportReload(cause string, earlier, next *config.Config, changes []config.Change) {
	told := make([]string, len(changes))
	for i, change := range changes {
		told[i] = change.String()
	}
	s.log.Info().Str("cause", cause).Strs("changes", told).Msg("reloaded the configuration")
	if len(next.NeedRestart) > 0 {
		s.log.Warn().Strs("keys", next.NeedRestart).Msg("these keys have changed, but keep their earlier values until the executor is restarted")
	}
	if !reflect.DeepEqual(next.Warnings, earlier.Warnings) {
		for _, warning := range next.Warnings {
			s.log.Warn().Msg(warning)
		}
	}
	if s.options.Reloaded != nil {
		s.options.Reloaded(told)
	}
}
