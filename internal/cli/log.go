package cli

import (
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/text/terminal"
)

func logLevelFlag(cmd *cobra.Command, usual string) *string {
	return choiceFlag(cmd, "log-level", usual, "the least `level` to log", []string{"debug", "info", "warn", "error"})
}

func (a *app) logger(levelName string) zerolog.Logger {
	level, _ := zerolog.ParseLevel(levelName) // the flag takes nothing else
	out := terminal.Safe(a.stderr)
	if a.log.Interactive && !a.json {
		out = zerolog.ConsoleWriter{Out: out, NoColor: true, TimeFormat: time.TimeOnly}
	}
	return zerolog.New(zerolog.SyncWriter(out)).Level(level).With().Timestamp().Logger()
}
