package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/config"
)

// A parsedValue is a flag that is checked as it is read, so that a bad one is an error of usage.
type parsedValue struct {
	text  string
	parse func(string) error
}

func (v *parsedValue) String() string { return v.text }
func (v *parsedValue) Type() string   { return "string" }

func (v *parsedValue) Set(text string) error {
	v.text = text
	return v.parse(text)
}

func parsedFlag[T any](cmd *cobra.Command, into *T, name, usage string, parse func(string) (T, error)) {
	cmd.Flags().Var(&parsedValue{parse: func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}, name, usage)
}

func choiceFlag[T ~string](cmd *cobra.Command, name string, usual T, usage string, choices []T) *T {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	list, chosen := strings.Join(names, ", "), usual
	cmd.Flags().Var(&parsedValue{text: string(usual), parse: func(text string) error {
		chosen = T(text)
		if !slices.Contains(choices, chosen) {
			return fmt.Errorf("use one of %s", list)
		}
		return nil
	}}, name, usage+": "+list)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return &chosen
}

// nonBlank keeps an unset shell variable from widening a selection.
func nonBlank(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is blank; give it a value")
	}
	return text, nil
}

func positive(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("give a whole number, 1 or more")
	}
	return n, nil
}

func parseSpan(text string) (time.Duration, error) {
	span, ok := config.ParseDuration(text)
	if !ok || span < 0 {
		return 0, errors.New("write a length of time with its unit, such as 30s, 5m or 2d")
	}
	return span, nil
}

// parseMoment reads a time, or how long ago it was.
func parseMoment(text string) (time.Time, error) {
	if ago, err := parseSpan(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		// The zero time would stand for "no bound".
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil && !at.IsZero() {
			return at, nil
		}
	}
	return time.Time{}, errors.New("write how long ago (90m, 2d), a local time (2030-01-31 09:00) or an RFC 3339 time")
}

func periodFlags(cmd *cobra.Command, since, until *time.Time) {
	parsedFlag(cmd, since, "since", "only those first recorded since this `time`, such as 2h or 2030-01-31T09:00:00Z", parseMoment)
	parsedFlag(cmd, until, "until", "only those first recorded before this `time`", parseMoment)
}

func waitFlag(cmd *cobra.Command) *time.Duration {
	wait := new(time.Duration)
	parsedFlag(cmd, wait, "wait", "wait up to this `duration` for it to end or need a person, such as 30s", parseSpan)
	return wait
}

func noteFlag(cmd *cobra.Command) *string {
	return textFlag(cmd, "note", "why, or how you know; this `text` is kept on record")
}

func textFlag(cmd *cobra.Command, name, usage string) *string {
	text := new(string)
	parsedFlag(cmd, text, name, usage, nonBlank)
	return text
}
